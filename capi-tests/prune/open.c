// Loads a library, which runs its constructors: open LIBRARY
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  // Lazily, since the stand-ins for what it needs have only the functions that loading calls.
  if (argc == 2 && dlopen(argv[1], RTLD_LAZY)) {
    return 0;
  }
  fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: open LIBRARY");
  return 1;
}
