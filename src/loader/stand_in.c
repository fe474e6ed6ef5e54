// The part of libamd_comgr.so.3 that is not generated. Its functions jump to liboffloadkit.so.
#include <limits.h>

// src/thin_stand_in.rs defines these.
void offloadkit_private_use_library_of_program(const char *path);
void *offloadkit_private_function_of_caller(const void *caller, const char *name);

// The auditor writes here which COMGR the program would have loaded. It cannot look a symbol up
// while a library is being loaded, so the file's entry point is set to this address.
__attribute__((visibility("hidden"))) char library_of_program[PATH_MAX];

__attribute__((constructor)) static void pass_on_library_of_program(void) {
  if (library_of_program[0] != '\0') {
    offloadkit_private_use_library_of_program(library_of_program);
  }
}

// The function `name` of AMD's COMGR, if this call came from inside that library, and else null.
#define FUNCTION_OF_CALLER(name)                                                                   \
  offloadkit_private_function_of_caller(__builtin_return_address(0), #name)
