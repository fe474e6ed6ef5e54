// The library that `offloadkit run` names in LD_AUDIT. The loader shows it each file that it is
// about to open for a library, in every process, and it answers with our stand-ins.
//
// The loader's own search runs unchanged up to the first COMGR that exists. So that file is the one
// that the program would have had, and it becomes the stand-in's compiler.
//
// The loader holds its lock during each of these calls, so the state needs none.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "library_file.h"
#include "thread_storage.h"

#define EXPORT __attribute__((visibility("default")))

// The first version of the loader's interface has all that is needed.
enum { INTERFACE_VERSION = 1 };

static const char COMGR[] = "libamd_comgr.so.3";
// A wheel's own copy may go on with a hash, or have no number.
static const char COMGR_PREFIX[] = "libamd_comgr";
static const char OWN_LIBRARY[] = "liboffloadkit.so";
static const char LIBOFFLOAD_22[] = "libLLVMOffload.so.22.1";
static const char LIBOFFLOAD_23[] = "libLLVMOffload.so.23.1";
static const char LIBOFFLOAD_PREFIX[] = "libLLVMOffload.so";
// How the stand-in spells the path of its compiler. crates/comgr/src/vendor/library.rs has it too.
static const char OWN_REQUEST_PREFIX[] = "/./././";
// Opening this fails, and so the loader goes on with its search.
static const char NO_FILE[] = "";

// A COMGR that the program has asked for. Its path is empty if there was none to be found.
struct Original {
  char path[PATH_MAX];
  char soname[NAME_MAX + 1];
};

// The COMGR that the stand-in has taken the place of, or is about to.
static struct Original original;
// Whether the library that the loader opens next is the stand-in.
static bool is_stand_in_next;
// Whether the process has a COMGR, be that the stand-in or not.
static bool has_comgr;

static char stand_in_path[PATH_MAX];
static struct link_map *stand_in;
// The name under which the loader opened the stand-in, which may be the original's.
static char *name_from_loader;

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_same_file(const char *one, const char *other) {
  struct stat first;
  struct stat second;
  if (stat(one, &first) != 0 || stat(other, &second) != 0) {
    return false;
  }
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// The path of a file in this library's folder. It lasts until the next call.
static char *beside_us(const char *name) {
  static char path[PATH_MAX];
  Dl_info self;
  dladdr(path, &self);
  int folder_length = basename(self.dli_fname) - self.dli_fname;
  snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, name);
  return path;
}

static char *answer_with_stand_in(void) {
  is_stand_in_next = true;
  strcpy(stand_in_path, beside_us(COMGR));
  return stand_in_path;
}

// Stores `path` as an absolute one, with its links kept: COMGR finds ROCm by where it seems to lie.
static bool remember_original(const char *path, const char *soname) {
  char folder[PATH_MAX] = "";
  if (path[0] != '/' && !getcwd(folder, sizeof folder)) {
    return false;
  }
  const char *separator = path[0] == '/' ? "" : "/";
  size_t length = snprintf(original.path, sizeof original.path, "%s%s%s", folder, separator, path);
  snprintf(original.soname, sizeof original.soname, "%s", soname);
  return length < sizeof original.path;
}

// Whether the loader gives up if there is no file at `path`, which is in a system folder.
static bool is_last_place_to_look(const char *path, struct link_map *asker) {
  Dl_serinfo sizes;
  if (dlinfo(asker, RTLD_DI_SERINFOSIZE, &sizes) != 0) {
    return false;
  }
  Dl_serinfo *search = malloc(sizes.dls_size);
  if (!search) {
    return false;
  }
  *search = sizes;
  dlinfo(asker, RTLD_DI_SERINFO, search);

  // The loader passes over a folder that does not exist.
  const Dl_serpath *folders = search->dls_serpath;
  unsigned count = search->dls_cnt;
  while (count > 1 && access(folders[count - 1].dls_name, F_OK) != 0) {
    count--;
  }
  const char *last = folders[count - 1].dls_name;
  bool is_last = starts_with(path, last) && basename(path) == path + strlen(last) + 1;
  free(search);
  return is_last;
}

// With no COMGR at all, the stand-in may still have a cache to start from.
static bool stands_in_for_missing(const char *path, struct link_map *asker, unsigned origin) {
  if (strcmp(basename(path), COMGR) != 0) {
    return false;
  }
  // A program may try one path after another, so this needs the user's word on the compiler.
  if (origin == LA_SER_ORIG) {
    return getenv("OFFLOADKIT_VENDOR_COMGR") != NULL;
  }
  return origin == LA_SER_DEFAULT && is_last_place_to_look(path, asker);
}

// Decides on a path that the loader is about to try for a COMGR.
static char *answer_for_comgr(char *path, struct link_map *asker, unsigned origin) {
  // One stand-in has one compiler, so a second release is loaded as it is.
  if (has_comgr) {
    return is_same_file(path, original.path) ? answer_with_stand_in() : path;
  }

  char soname[NAME_MAX + 1];
  switch (identify_comgr(path, soname)) {
  case COMGR_MISSING:
    return stands_in_for_missing(path, asker, origin) ? answer_with_stand_in() : path;
  case COMGR_OURS:
    return origin == LA_SER_ORIG ? path : (char *)NO_FILE;
  case COMGR_REPLACEABLE:
    return remember_original(path, soname) ? answer_with_stand_in() : path;
  case COMGR_OTHER:
    if (getenv("OFFLOADKIT_CACHE_LOG")) {
      dprintf(STDERR_FILENO, "OffloadKit: not used, since the program's COMGR is not 3.0 to 3.%d\n",
              NEWEST_COMGR_MINOR);
    }
  }
  return path;
}

// The file's own name says which release of LLVM is meant. Links and copies have other names.
static char *answer_for_liboffload(char *name) {
  char resolved[PATH_MAX];
  bool is_resolved = strchr(name, '/') && realpath(name, resolved);
  const char *file_name = basename(is_resolved ? resolved : name);
  if (strcmp(file_name, LIBOFFLOAD_22) == 0) {
    return beside_us(OWN_LIBRARY);
  }
  return strcmp(file_name, LIBOFFLOAD_23) == 0 ? beside_us(LIBOFFLOAD_23) : name;
}

EXPORT unsigned la_version(unsigned offered) {
  (void)offered;
  return INTERFACE_VERSION;
}

// Called with the name that was asked for, and then with each path that the search tries.
EXPORT char *la_objsearch(const char *asked, uintptr_t *cookie, unsigned origin) {
  char *name = (char *)asked;
  struct link_map *asker = (struct link_map *)*cookie;
  is_stand_in_next = false;
  if (!has_comgr) {
    original.path[0] = '\0';
    original.soname[0] = '\0';
  }

  if (origin == LA_SER_ORIG) {
    // The stand-in's run path counts from where it seemed to be found.
    if (asker == stand_in && strcmp(name, OWN_LIBRARY) == 0) {
      return beside_us(OWN_LIBRARY);
    }
    // The original would have answered to its soname, whatever the search path.
    if (original.soname[0] != '\0' && strcmp(name, original.soname) == 0) {
      return answer_with_stand_in();
    }
    if (starts_with(basename(name), LIBOFFLOAD_PREFIX)) {
      return answer_for_liboffload(name);
    }
  }
  bool is_path = strchr(name, '/') != NULL;
  bool is_comgr = starts_with(basename(name), COMGR_PREFIX);
  if (is_path && is_comgr && !starts_with(name, OWN_REQUEST_PREFIX)) {
    return answer_for_comgr(name, asker, origin);
  }
  return name;
}

// Called once a library is mapped, before any of its code runs.
EXPORT unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  (void)namespace;
  (void)cookie;
  count_thread_storage(library->l_name);
  has_comgr = has_comgr || starts_with(basename(library->l_name), COMGR_PREFIX);

  if (is_stand_in_next) {
    is_stand_in_next = false;
    // See `library_of_program` in stand_in.c.
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)library->l_addr;
    strcpy((char *)library->l_addr + header->e_entry, original.path);

    // Under the original's name, a debugger would read the wrong file's symbols.
    if (!stand_in) {
      stand_in = library;
      name_from_loader = library->l_name;
      library->l_name = stand_in_path;
    }
  }
  // No call between libraries is to be watched, so none gets slower.
  return 0;
}

EXPORT unsigned la_objclose(uintptr_t *cookie) {
  // The loader is about to free the name.
  if ((struct link_map *)*cookie == stand_in) {
    stand_in->l_name = name_from_loader;
    stand_in = NULL;
  }
  return 0;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) {
    stop_counting_thread_storage();
  }
}
