// libhiprtc.so.RELEASE. Its functions jump to liboffloadkit.so.
#include <limits.h>

#include "hiprtc_functions.h"

// src/thin_stand_in.rs defines this.
void offloadkit_private_use_hiprtc_of_program(unsigned release, const char *path);

// The auditor writes here which hipRTC the program would have loaded, as it does in stand_in.c.
__attribute__((visibility("hidden"))) char library_of_program[PATH_MAX];

__attribute__((constructor)) static void pass_on_library_of_program(void) {
  if (library_of_program[0] != '\0') {
    offloadkit_private_use_hiprtc_of_program(RELEASE, library_of_program);
  }
}

#define FORWARDER(name)                                                                            \
  intptr_t name(PARAMETERS) {                                                                      \
    return offloadkit_private_hiprtc_function(RELEASE, #name)(ARGUMENTS);                          \
  }

HIPRTC_FUNCTIONS(FORWARDER)
