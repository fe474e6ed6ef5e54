// Timing for the benchmark's clients. They print their results as "name value" lines.
#pragma once

#include <chrono>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <string>

// How long some work takes.
template <typename Work> double seconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  auto end = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(end - start).count();
}

// How long some short work takes, as the mean of `count` times in a row.
template <typename Work> double seconds_each(int count, Work work) {
  double total = seconds([&] {
    for (int index = 0; index < count; index++)
      work();
  });
  return total / count;
}

// Seventeen digits lose nothing of a double.
inline void report(const char *name, double value) { std::printf("%s %.17g\n", name, value); }

// The CPU time of this thread since the process began. The process's would include the simulator's
// polling.
inline void report_thread_time() {
  timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  report("seconds", used.tv_sec + used.tv_nsec * 1e-9);
}

// Linux counts memory in kibibytes, and the report is in bytes.
inline void report_peak(double kibibytes) { report("peak", kibibytes * 1024); }

// The most memory that this process has had resident.
inline void report_peak_memory() {
  const std::string label = "VmHWM:";
  std::ifstream status("/proc/self/status");
  std::string line;
  while (std::getline(status, line)) {
    if (line.compare(0, label.size(), label) == 0)
      report_peak(std::stod(line.substr(label.size())));
  }
}
