// Linked into a client, this opens COMGR as AMD's Python packages do: first, by its full path, and
// with its symbols global. COMGR_TO_OPEN has the path.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

__attribute__((constructor)) static void open_comgr() {
  const char *path = std::getenv("COMGR_TO_OPEN");
  if (path && !dlopen(path, RTLD_NOW | RTLD_GLOBAL)) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::exit(1);
  }
}
