// Times loading a library: load PATH
#include <dlfcn.h>

#include "../../capi-tests/check.h"
#include "measure.h"

int main(int, char **argv) {
  report("seconds", seconds([&] { CHECK(dlopen(argv[1], RTLD_NOW)); }));
}
