// Clients print their results as "name value" lines.
#pragma once

#include <chrono>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <string>

template <typename Work> double seconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <typename Work> double seconds_each(int count, Work work) {
  return seconds([&] {
           for (int index = 0; index < count; index++)
             work();
         }) /
         count;
}

inline void report(const char *name, double value) { std::printf("%s %.17g\n", name, value); }

// The CPU time of this thread since the process began. The process's would include the simulator's
// polling.
inline void report_thread_time() {
  timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  report("seconds", used.tv_sec + used.tv_nsec * 1e-9);
}

inline void report_peak_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.rfind("VmHWM:", 0) == 0)
      report("peak", std::stod(line.substr(6)) * 1024);
}
