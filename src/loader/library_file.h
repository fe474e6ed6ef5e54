// What the auditor reads from a library's file.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum ComgrKind {
  COMGR_MISSING,
  // A stand-in of ours.
  COMGR_OURS,
  // AMD's, of a release whose every function the stand-in has.
  COMGR_REPLACEABLE,
  COMGR_OTHER,
};

// Also stores the soname of a replaceable one, for which `soname` has room.
enum ComgrKind identify_comgr(const char *path, char *soname);

// The most that the library's thread-local variables take, with their padding.
size_t thread_storage_size(const char *path);
