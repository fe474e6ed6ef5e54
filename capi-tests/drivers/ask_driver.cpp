// Gives a file to NVIDIA's driver with nothing of ours between, and prints the status: ask_driver
// FILE
#include <dlfcn.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include "../check.h"

template <typename... Arguments> static int call(const char *name, Arguments... arguments) {
  static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(driver);
  auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  CHECK(function);
  return function(arguments...);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  std::ifstream file(argv[1], std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});

  int device;
  void *context;
  CHECK(call("cuInit", 0u) == 0);
  CHECK(call("cuDeviceGet", &device, 0) == 0);
  CHECK(call("cuDevicePrimaryCtxRetain", &context, device) == 0);
  CHECK(call("cuCtxSetCurrent", context) == 0);

  void *module;
  int status = call("cuModuleLoadData", &module, image.c_str());
  std::printf("%d\n", status);
  if (status == 0) {
    CHECK(call("cuModuleUnload", module) == 0);
  }
}
