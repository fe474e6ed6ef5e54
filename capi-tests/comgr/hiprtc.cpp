// Drives AMD's own hipRTC, which loads whatever is called libamd_comgr.so.3.
#include <dlfcn.h>
#include <hip/hiprtc.h>

#include <vector>

#include "../check.h"

static std::string compile(const char *source, std::vector<const char *> options) {
  hiprtcProgram program;
  CHECK(hiprtcCreateProgram(&program, source, "k.hip", 0, nullptr, nullptr) == HIPRTC_SUCCESS);
  CHECK(hiprtcAddNameExpression(program, "scale<float>") == HIPRTC_SUCCESS);
  bool relocatable = !options.empty();
  options.push_back("--offload-arch=gfx90a");
  size_t size = 0;
  std::string result;
  if (hiprtcCompileProgram(program, options.size(), options.data()) == HIPRTC_SUCCESS) {
    const char *name;
    CHECK((relocatable ? hiprtcGetBitcodeSize : hiprtcGetCodeSize)(program, &size) ==
              HIPRTC_SUCCESS &&
          size > 1000);
    CHECK(hiprtcGetLoweredName(program, "scale<float>", &name) == HIPRTC_SUCCESS);
    result = name;
  } else {
    CHECK(hiprtcGetProgramLogSize(program, &size) == HIPRTC_SUCCESS);
    result.resize(size);
    CHECK(hiprtcGetProgramLog(program, result.data()) == HIPRTC_SUCCESS);
  }
  CHECK(hiprtcDestroyProgram(&program) == HIPRTC_SUCCESS);
  return result;
}

int main() {
  const char *source =
      "template <typename T> __global__ void scale(T *p, T k) { p[threadIdx.x] *= k; }";
  CHECK(compile(source, {}) == "_Z5scaleIfEvPT_S0_");
  CHECK(compile(source, {"-fgpu-rdc"}) == "_Z5scaleIfEvPT_S0_");
  CHECK(compile("template <typename T> __global__ void scale(T *p) { *p = 1 }", {})
            .find("expected ';'") != std::string::npos);
  void *comgr = dlopen("libamd_comgr.so.3", RTLD_NOW | RTLD_NOLOAD);
  CHECK(comgr && dlsym(comgr, "olk_version"));
  std::puts("compiled through OffloadKit");
}
