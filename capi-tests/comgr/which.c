// Opens each COMGR, and then says what it got and whose compiler that has: which NAME...
#include <dlfcn.h>
#include <stdio.h>

typedef int GetIdentifier(const char **);

static void report(void *library) {
  if (!library) {
    puts("missing");
    return;
  }
  const char *kind = dlsym(library, "olk_version") ? "stand-in" : "original";
  GetIdentifier *get_identifier = dlsym(library, "amd_comgr_get_cache_identifier");
  const char *compiler = "none";
  get_identifier(&compiler);
  printf("%s with %s\n", kind, compiler);
}

int main(int argc, char **argv) {
  void *libraries[argc];
  for (int index = 1; index < argc; index++) {
    libraries[index] = dlopen(argv[index], RTLD_NOW);
  }
  for (int index = 1; index < argc; index++) {
    report(libraries[index]);
  }
}
