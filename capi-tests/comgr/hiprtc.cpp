// Drives AMD's own hipRTC, which loads whatever is called libamd_comgr.so.3:
// hiprtc [--list | CASE...]
#include <dlfcn.h>
#include <hip/hiprtc.h>

#include "../cases.h"

constexpr char SOURCE[] =
    "template <typename T> __global__ void scale(T *p, T k) { p[threadIdx.x] *= k; }";
constexpr char SOURCE_WITHOUT_A_SEMICOLON[] =
    "template <typename T> __global__ void scale(T *p) { *p = 1 }";
constexpr char KERNEL[] = "scale<float>";
constexpr char MANGLED_KERNEL[] = "_Z5scaleIfEvPT_S0_";
// Anything shorter could hardly hold a kernel.
constexpr size_t LEAST_OUTPUT_SIZE = 1000;

static void check_success(hiprtcResult result, CheckSite site) {
  if (result != HIPRTC_SUCCESS) {
    fail_check(site, hiprtcGetErrorString(result));
  }
}

struct Program {
  hiprtcProgram handle;

  explicit Program(const char *source) {
    OK(hiprtcCreateProgram(&handle, source, "k.hip", /*numHeaders=*/0, nullptr, nullptr));
    OK(hiprtcAddNameExpression(handle, KERNEL));
  }
  Program(const Program &) = delete;
  ~Program() { OK(hiprtcDestroyProgram(&handle)); }

  hiprtcResult compile(std::vector<const char *> options) {
    options.push_back("--offload-arch=gfx90a");
    return hiprtcCompileProgram(handle, options.size(), options.data());
  }

  std::string lowered_name() {
    const char *name;
    OK(hiprtcGetLoweredName(handle, KERNEL, &name));
    return name;
  }

  std::string log() {
    size_t size;
    OK(hiprtcGetProgramLogSize(handle, &size));
    std::string text(size, '\0');
    OK(hiprtcGetProgramLog(handle, text.data()));
    return text;
  }
};

CASE(a_kernel_compiles_to_a_code_object) {
  Program program(SOURCE);
  OK(program.compile({}));
  size_t size = 0;
  OK(hiprtcGetCodeSize(program.handle, &size));
  CHECK(size > LEAST_OUTPUT_SIZE);
  CHECK(program.lowered_name() == MANGLED_KERNEL);
}

CASE(a_relocatable_kernel_compiles_to_bitcode) {
  Program program(SOURCE);
  OK(program.compile({"-fgpu-rdc"}));
  size_t size = 0;
  OK(hiprtcGetBitcodeSize(program.handle, &size));
  CHECK(size > LEAST_OUTPUT_SIZE);
  CHECK(program.lowered_name() == MANGLED_KERNEL);
}

CASE(a_syntax_error_reaches_the_log) {
  Program program(SOURCE_WITHOUT_A_SEMICOLON);
  CHECK(program.compile({}) != HIPRTC_SUCCESS);
  CHECK(contains(program.log(), "expected ';'"));
}

// Without this, every case would pass on AMD's COMGR too.
static void check_that_comgr_is_ours() {
  void *comgr = dlopen("libamd_comgr.so.3", RTLD_NOW | RTLD_NOLOAD);
  CHECK(comgr);
  CHECK(dlsym(comgr, "olk_version"));
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "");
  CaseHooks hooks;
  hooks.after = check_that_comgr_is_ours;
  if (!run_cases(command_line, hooks)) {
    return EXIT_FAILURE;
  }
  std::puts("compiled through OffloadKit");
}
