// Opens each library, and prints the file that the loader names for it: open_each NAME|close...
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  void *library = NULL;
  for (int index = 1; index < argc; index++) {
    if (strcmp(argv[index], "close") == 0) {
      dlclose(library);
      continue;
    }
    struct link_map *map;
    library = dlopen(argv[index], RTLD_NOW);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    puts(map->l_name);
  }
}
