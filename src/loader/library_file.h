// What the auditor reads from a library.
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>

#define OWN_LIBRARY "liboffloadkit.so"

enum LibraryKind {
  LIBRARY_MISSING,
  // A stand-in of ours.
  LIBRARY_OURS,
  // AMD's, of a release whose every function the stand-in has.
  LIBRARY_REPLACEABLE,
  LIBRARY_OTHER,
};

// Also stores the soname of a replaceable one, for which `soname` has room.
enum LibraryKind identify_comgr(const char *path, char *soname);

enum { HIPRTC_FUNCTION_COUNT = 18 };

// A library that has hipRTC's functions.
struct Hiprtc {
  char soname[NAME_MAX + 1];
  // The number in that.
  int release;
  // Where it has the symbol of each function, in the order of hiprtc_functions.h.
  ElfW(Addr) symbols[HIPRTC_FUNCTION_COUNT];
};

// Also describes a replaceable one, which has exactly the functions that the stand-ins have.
enum LibraryKind identify_hiprtc(const char *path, struct Hiprtc *hiprtc);

// The segment of its thread-local variables, which is all zeros if it has none.
ElfW(Phdr) thread_storage_of(const char *path);

// The first entry of its dynamic section with this tag, or null.
const ElfW(Dyn) * dynamic_entry(const struct link_map *library, ElfW(Sxword) tag);
