// What the auditor reads from a library.
#pragma once

#include <link.h>
#include <stdbool.h>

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

// The segment of its thread-local variables, which is all zeros if it has none.
ElfW(Phdr) thread_storage_of(const char *path);

// The first entry of its dynamic section with this tag, or null.
const ElfW(Dyn) * dynamic_entry(const struct link_map *library, ElfW(Sxword) tag);
