// The addresses in HIP's table of symbols are changed, so that every way to find one gives ours: a
// lazy call, a pointer, and `dlsym`. No handle of ours can then reach HIP's own functions.
#include "hip_6.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "hiprtc_functions.h"
#include "library_file.h"

enum { RELEASE = 6 };

static char own_library_path[PATH_MAX];

#define INDEX(name) INDEX_OF_##name,
enum { HIPRTC_FUNCTIONS(INDEX) };
// HIP's own, for a process that cannot load our library.
static HiprtcFunction *originals[HIPRTC_FUNCTION_COUNT];

// Most programs never call hipRTC, so our library is loaded only now, beside the program's own.
static HiprtcFunction *own_function(const char *name, int index) {
  static __typeof__(offloadkit_private_hiprtc_function) *_Atomic find;
  if (!find) {
    void *library = dlmopen(LM_ID_BASE, own_library_path, RTLD_LAZY);
    find = library ? dlsym(library, "offloadkit_private_hiprtc_function") : NULL;
  }
  return find ? find(RELEASE, name) : originals[index];
}

#define FORWARDER(name)                                                                            \
  static intptr_t name(PARAMETERS) { return own_function(#name, INDEX_OF_##name)(ARGUMENTS); }
HIPRTC_FUNCTIONS(FORWARDER)

#define ADDRESS(name) name,
static HiprtcFunction *const FORWARDERS[] = {HIPRTC_FUNCTIONS(ADDRESS)};

void redirect_hiprtc_of_hip_6(const struct link_map *library, const char *own_library) {
  struct Hiprtc hiprtc;
  if (identify_hiprtc(library->l_name, &hiprtc) != LIBRARY_REPLACEABLE ||
      hiprtc.release != RELEASE) {
    return;
  }
  // The table is read-only, and may share its page with code. This way no rights need change.
  int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) {
    return;
  }
  if (own_library_path[0] == '\0') {
    snprintf(own_library_path, sizeof own_library_path, "%s", own_library);
  }
  for (size_t index = 0; index < HIPRTC_FUNCTION_COUNT; index++) {
    // The loader adds the library's own address to this.
    ElfW(Addr) value = (ElfW(Addr))FORWARDERS[index] - library->l_addr;
    off_t place = library->l_addr + hiprtc.symbols[index] + offsetof(ElfW(Sym), st_value);
    originals[index] = (HiprtcFunction *)(library->l_addr + *(const ElfW(Addr) *)place);
    if (pwrite(memory, &value, sizeof value, place) != sizeof value) {
      break;
    }
  }
  close(memory);
}
