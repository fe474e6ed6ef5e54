// Compiles with hipRTC on two threads, which are the first to call it, and survives a fatal error.
#include <hip/hiprtc.h>

#include <thread>

#include "../check.h"

constexpr int COMPILES_EACH = 2;

// Gives the log of a failure, or nothing.
static std::string compile(const std::string &source) {
  hiprtcProgram program;
  CHECK(hiprtcCreateProgram(&program, source.c_str(), "k.hip", 0, nullptr, nullptr) ==
        HIPRTC_SUCCESS);
  const char *target = "--offload-arch=gfx90a";
  bool has_failed = hiprtcCompileProgram(program, 1, &target) != HIPRTC_SUCCESS;

  size_t size;
  CHECK(hiprtcGetCodeSize(program, &size) == HIPRTC_SUCCESS);
  CHECK((size == 0) == has_failed);
  CHECK(hiprtcGetProgramLogSize(program, &size) == HIPRTC_SUCCESS);
  std::string log(size, '\0');
  CHECK(hiprtcGetProgramLog(program, log.data()) == HIPRTC_SUCCESS);
  CHECK(hiprtcDestroyProgram(&program) == HIPRTC_SUCCESS);
  return has_failed ? "failed: " + log : "";
}

static void compile_several(int first) {
  for (int number = first; number < first + COMPILES_EACH; number++) {
    std::string failure =
        compile("__global__ void k(int *p) { *p = " + std::to_string(number) + "; }");
    if (!failure.empty()) {
      std::fputs(failure.c_str(), stderr);
      std::exit(EXIT_FAILURE);
    }
  }
}

int main() {
  std::thread one(compile_several, 0);
  std::thread other(compile_several, COMPILES_EACH);
  one.join();
  other.join();

  std::fputs(compile("#pragma clang __debug llvm_fatal_error").c_str(), stdout);
  compile_several(0);
}
