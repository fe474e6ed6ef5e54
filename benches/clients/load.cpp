// Times loading a library: load PATH
#include <dlfcn.h>

#include "../../capi-tests/check.h"
#include "measure.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  auto load = [&] { CHECK(dlopen(argv[1], RTLD_NOW)); };
  report("seconds", seconds(load));
}
