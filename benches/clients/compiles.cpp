// Compiles different programs on several threads: compiles THREADS
//
// It uses hipRTC, or with -DDIRECT COMGR itself. The first compile's start is part of the time.
#ifdef DIRECT
#include "../../capi-tests/comgr/client.h"
#else
#include <hip/hiprtc.h>
#endif
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <thread>
#include <vector>

#include "../../capi-tests/check.h"

constexpr int PROGRAM_COUNT = 16;
constexpr double KIB = 1024;

// NUMBER and the process's ID make each one new to every cache.
static std::string source_of(int number) {
  return "#define NUMBER " + std::to_string(getpid() * PROGRAM_COUNT + number) + R"(
    __attribute__((global)) void mix(float *values) {
      float value = values[__builtin_amdgcn_workitem_id_x()];
      #pragma unroll
      for (int step = 1; step < 200; step++) {
        value = value * values[step] + NUMBER / (step + value);
      }
      values[__builtin_amdgcn_workitem_id_x()] = value;
    })";
}

#ifdef DIRECT
static void compile(const std::string &source) {
  Action action;
  const char *options[] = {"-O3", "-nogpuinc"};
  OK(amd_comgr_action_info_set_isa_name(action.info, (AMD + "gfx90a").c_str()));
  OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_HIP));
  OK(amd_comgr_action_info_set_option_list(action.info, options, std::size(options)));
  OK(amd_comgr_data_set_add(action.input, Owned(KIND(SOURCE), source, "k.hip")));
  OK(action.run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_RELOCATABLE));
  CHECK(action.outputs(KIND(RELOCATABLE)).size() == 1);
}
#else
static void compile(const std::string &source) {
  hiprtcProgram program;
  const char *target = "--offload-arch=gfx90a";
  CHECK(hiprtcCreateProgram(&program, source.c_str(), "k.hip", 0, nullptr, nullptr) ==
        HIPRTC_SUCCESS);
  CHECK(hiprtcCompileProgram(program, 1, &target) == HIPRTC_SUCCESS);
  CHECK(hiprtcDestroyProgram(&program) == HIPRTC_SUCCESS);
}
#endif

// The word after `key` in a file of /proc.
static std::string word_after(const std::string &key, const std::filesystem::path &path) {
  std::ifstream file(path);
  std::string word;
  while (file >> word && word != key) {
  }
  return file >> word ? word : "";
}

// The figure of the worker that has the largest, in bytes.
static double most_in_a_worker(const char *key) {
  double most = 0;
  for (const auto &process : std::filesystem::directory_iterator("/proc")) {
    if (word_after("Name:", process.path() / "status") == "offloadkit-work") {
      most = std::max(most, std::atof(word_after(key, process.path() / "status").c_str()) * KIB);
    }
  }
  return most;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  auto start = std::chrono::steady_clock::now();
  std::atomic<int> next = 0;
  std::vector<std::thread> threads;
  for (int count = std::stoi(argv[1]); count > 0; count--) {
    threads.emplace_back([&] {
      for (int number = next++; number < PROGRAM_COUNT; number = next++) {
        compile(source_of(number));
      }
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  std::printf("seconds %f\n", taken.count());
  std::printf("peak %f\n", std::stod(word_after("VmHWM:", "/proc/self/status")) * KIB);
  std::printf("worker_peak %f\n", most_in_a_worker("VmHWM:"));
  std::printf("worker_private %f\n", most_in_a_worker("RssAnon:"));
}
