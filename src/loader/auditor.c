// The library that `offloadkit run` names in LD_AUDIT. The loader shows it each file that it is
// about to open for a library, in every process, and it answers with our stand-ins.
//
// The loader's own search runs unchanged up to the first COMGR that exists. So that file is the one
// that the program would have had, and it becomes the stand-in's compiler. So it is for hipRTC.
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

#include "hip_6.h"
#include "library_file.h"
#include "thread_storage.h"

#define EXPORT __attribute__((visibility("default")))

// The newest version of the loader's interface that is known to work. The first has all that is
// needed, but on AArch64 a loader takes no older version than its own.
enum { INTERFACE_VERSION = 2 };

static const char COMGR[] = "libamd_comgr.so.3";
// A wheel's own copy may go on with a hash, or have no number.
static const char COMGR_PREFIX[] = "libamd_comgr";
static const char HIPRTC_PREFIX[] = "libhiprtc";
static const char HIP_PREFIX[] = "libamdhip64";
static const char LIBOFFLOAD_22[] = "libLLVMOffload.so.22.1";
static const char LIBOFFLOAD_23[] = "libLLVMOffload.so.23.1";
static const char LIBOFFLOAD_PREFIX[] = "libLLVMOffload.so";
// How the stand-in spells the path of its compiler. crates/comgr/src/vendor/opening.rs has it too.
static const char OWN_REQUEST_PREFIX[] = "/./././";
// Opening this fails, and so the loader goes on with its search.
static const char NO_FILE[] = "";

// One of our files, which the loader is given in place of another.
struct Substitute {
  const char *file_name;
  char path[PATH_MAX];
  // Null unless it is loaded.
  struct link_map *library;
  // The name under which the loader opened it, which may be the other file's.
  char *name_from_loader;
  // The file that it has taken the place of, or is about to, if it passes calls on to that.
  struct Original {
    // Empty if there was none to be found.
    char path[PATH_MAX];
    char soname[NAME_MAX + 1];
  } original;
};

enum {
  FOR_COMGR,
  FOR_HIPRTC_6,
  FOR_HIPRTC_7,
  FOR_LIBOFFLOAD_22,
  FOR_LIBOFFLOAD_23,
  SUBSTITUTE_COUNT
};
static struct Substitute substitutes[SUBSTITUTE_COUNT] = {
    [FOR_COMGR] = {.file_name = COMGR},
    [FOR_HIPRTC_6] = {.file_name = "libhiprtc.so.6"},
    [FOR_HIPRTC_7] = {.file_name = "libhiprtc.so.7"},
    [FOR_LIBOFFLOAD_22] = {.file_name = OWN_LIBRARY},
    [FOR_LIBOFFLOAD_23] = {.file_name = LIBOFFLOAD_23},
};
// Set if it is the library that the loader opens next.
static struct Substitute *next_substitute;

static struct Original *const comgr = &substitutes[FOR_COMGR].original;
// Whether that was found by a DT_RPATH, which the loader would also search for what it needs.
static bool comgr_inherits_rpath;

// Whether the process has a COMGR, be that the stand-in or not.
static bool has_comgr;
// Whether the present search has passed over a stand-in of ours.
static bool has_passed_ours;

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

// Stores `prefix`, the folder of `neighbour` and `name` in `path`, which has room for any path.
static char *path_beside(char *path, const char *prefix, const char *neighbour, const char *name) {
  int folder_length = basename(neighbour) - neighbour;
  snprintf(path, PATH_MAX, "%s%.*s%s", prefix, folder_length, neighbour, name);
  return path;
}

// Stores the path of one of the files that lie beside the auditor.
static char *own_file(char *path, const char *name) {
  Dl_info self;
  dladdr(substitutes, &self);
  return path_beside(path, "", self.dli_fname, name);
}

static char *answer_with(struct Substitute *substitute) {
  next_substitute = substitute;
  return own_file(substitute->path, substitute->file_name);
}

static char *answer_with_stand_in(void) { return answer_with(&substitutes[FOR_COMGR]); }

static struct Substitute *substitute_for(const struct link_map *library) {
  for (int index = 0; index < SUBSTITUTE_COUNT; index++) {
    if (library && substitutes[index].library == library) {
      return &substitutes[index];
    }
  }
  return NULL;
}

// Stores `path` as an absolute one, with its links kept: COMGR finds ROCm by where it seems to lie.
static bool remember(struct Original *original, const char *path, const char *soname) {
  char folder[PATH_MAX] = "";
  if (path[0] != '/' && !getcwd(folder, sizeof folder)) {
    return false;
  }
  const char *separator = path[0] == '/' ? "" : "/";
  size_t length = snprintf(original->path, PATH_MAX, "%s%s%s", folder, separator, path);
  snprintf(original->soname, sizeof original->soname, "%s", soname);
  return length < PATH_MAX;
}

// Whether the loader would give the original for `path`. It answers to its soname anywhere.
static bool means(const struct Original *original, const char *path, unsigned origin) {
  bool is_soname = origin != LA_SER_ORIG && strcmp(basename(path), original->soname) == 0;
  return is_soname || is_same_file(path, original->path);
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
  if (strcmp(basename(path), COMGR) != 0 && !has_passed_ours) {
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
  if (has_comgr) {
    // One stand-in has one compiler, so a second release is loaded as it is.
    return means(comgr, path, origin) ? answer_with_stand_in() : path;
  }

  char soname[NAME_MAX + 1];
  switch (identify_comgr(path, soname)) {
  case LIBRARY_MISSING:
    return stands_in_for_missing(path, asker, origin) ? answer_with_stand_in() : path;
  case LIBRARY_OURS:
    has_passed_ours = true;
    return origin == LA_SER_ORIG ? path : (char *)NO_FILE;
  case LIBRARY_REPLACEABLE:
    comgr_inherits_rpath = origin == LA_SER_RUNPATH && !dynamic_entry(asker, DT_RUNPATH);
    return remember(comgr, path, soname) ? answer_with_stand_in() : path;
  case LIBRARY_OTHER:
    if (getenv("OFFLOADKIT_CACHE_LOG")) {
      dprintf(STDERR_FILENO, "OffloadKit: not used, since the program's COMGR is not 3.0 to 3.%d\n",
              NEWEST_COMGR_MINOR);
    }
  }
  return path;
}

// Decides on a path that the loader is about to try for a hipRTC.
static char *answer_for_hiprtc(char *path, unsigned origin) {
  for (int index = FOR_HIPRTC_6; index <= FOR_HIPRTC_7; index++) {
    if (means(&substitutes[index].original, path, origin)) {
      return answer_with(&substitutes[index]);
    }
  }
  struct Hiprtc hiprtc;
  enum LibraryKind kind = identify_hiprtc(path, &hiprtc);
  if (kind != LIBRARY_REPLACEABLE) {
    return kind == LIBRARY_OURS && origin != LA_SER_ORIG ? (char *)NO_FILE : path;
  }
  struct Substitute *substitute = &substitutes[hiprtc.release == 6 ? FOR_HIPRTC_6 : FOR_HIPRTC_7];
  // As with COMGR, a second file of one release is loaded as it is.
  bool is_first = substitute->original.path[0] == '\0';
  return is_first && remember(&substitute->original, path, hiprtc.soname) ? answer_with(substitute)
                                                                          : path;
}

// The file's own name says which release of LLVM is meant. Links have other names.
static char *answer_for_liboffload(char *path) {
  char resolved[PATH_MAX];
  const char *file_name = basename(realpath(path, resolved) ? resolved : path);
  if (strcmp(file_name, LIBOFFLOAD_22) == 0) {
    return answer_with(&substitutes[FOR_LIBOFFLOAD_22]);
  }
  if (strcmp(file_name, LIBOFFLOAD_23) == 0) {
    return answer_with(&substitutes[FOR_LIBOFFLOAD_23]);
  }
  return path;
}

// Decides on a name before the loader searches for it.
//
// A stand-in is never the answer here: if that were loaded already, the loader would forget the
// name, and then abort as it checks the symbol versions.
static char *answer_for_name(char *name, struct link_map *asker) {
  static char path[PATH_MAX];
  // A substitute's run path counts from where it seemed to be found.
  struct Substitute *substitute = substitute_for(asker);
  if (substitute && strcmp(name, OWN_LIBRARY) == 0) {
    return path_beside(path, "", substitute->path, name);
  }
  // The stand-in loads the original, which so loses the run path of the library that found it.
  bool is_for_compiler = starts_with(asker->l_name, OWN_REQUEST_PREFIX);
  if (is_for_compiler && comgr_inherits_rpath && !dynamic_entry(asker, DT_RUNPATH)) {
    path_beside(path, OWN_REQUEST_PREFIX, comgr->path, name);
    return access(path, F_OK) == 0 ? path : name;
  }
  return name;
}

EXPORT unsigned la_version(unsigned offered) {
  return offered < INTERFACE_VERSION ? offered : INTERFACE_VERSION;
}

// Called with the name that was asked for, and then with each path that the search tries.
EXPORT char *la_objsearch(const char *asked, uintptr_t *cookie, unsigned origin) {
  char *name = (char *)asked;
  struct link_map *asker = (struct link_map *)*cookie;
  next_substitute = NULL;
  has_passed_ours = has_passed_ours && origin != LA_SER_ORIG;
  if (!has_comgr) {
    comgr->path[0] = '\0';
    comgr->soname[0] = '\0';
  }

  if (!strchr(name, '/')) {
    return answer_for_name(name, asker);
  }
  if (starts_with(basename(name), LIBOFFLOAD_PREFIX)) {
    return answer_for_liboffload(name);
  }
  if (starts_with(name, OWN_REQUEST_PREFIX)) {
    return name;
  }
  if (starts_with(basename(name), COMGR_PREFIX)) {
    return answer_for_comgr(name, asker, origin);
  }
  if (starts_with(basename(name), HIPRTC_PREFIX)) {
    return answer_for_hiprtc(name, origin);
  }
  return name;
}

// Called once a library is mapped, before any of its code runs.
EXPORT unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  (void)cookie;
  struct Substitute *substitute = next_substitute;
  next_substitute = NULL;
  if (substitute && substitute->original.path[0] != '\0') {
    // See `library_of_program` in stand_in.c.
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)library->l_addr;
    strcpy((char *)library->l_addr + header->e_entry, substitute->original.path);
  }
  if (namespace == LM_ID_BASE && starts_with(basename(library->l_name), HIP_PREFIX)) {
    char own_library[PATH_MAX];
    redirect_hiprtc_of_hip_6(library, own_file(own_library, OWN_LIBRARY));
  }
  // Under the other file's name, a debugger would read the wrong symbols.
  if (substitute && !substitute->library) {
    substitute->library = library;
    substitute->name_from_loader = library->l_name;
    library->l_name = substitute->path;
  }
  has_comgr = has_comgr || starts_with(basename(library->l_name), COMGR_PREFIX);
  count_thread_storage(library);
  // No call between libraries is to be watched, so none gets slower.
  return 0;
}

EXPORT unsigned la_objclose(uintptr_t *cookie) {
  struct Substitute *substitute = substitute_for((struct link_map *)*cookie);
  if (substitute) {
    // The loader is about to free the name.
    substitute->library->l_name = substitute->name_from_loader;
    substitute->library = NULL;
  }
  // Once the stand-in has had a compiler, liboffloadkit.so keeps it.
  if (substitute == &substitutes[FOR_COMGR] && comgr->path[0] == '\0') {
    has_comgr = false;
  }
  return 0;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) {
    stop_counting_thread_storage();
  }
}
