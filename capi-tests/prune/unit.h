// The host code of one translation unit of the file to be pruned. NUMBER tells the units apart.
#pragma once

#define JOIN(a, b) a##b
#define JOIN_EXPANDED(a, b) JOIN(a, b)
// `name` with this unit's number after it.
#define NUMBERED(name) JOIN_EXPANDED(name, NUMBER)

// For assembly that puts data into a read-only section.
#ifdef _WIN32
#define BEGIN_SECTION(name) ".section " name ", \"dr\"\n"
#define END_SECTION ".text\n"
#define HIDDEN
#else
#define BEGIN_SECTION(name) ".pushsection " name ", \"a\"\n"
#define END_SECTION ".popsection\n"
#define HIDDEN [[gnu::visibility("hidden")]]
#endif

// Unwinding needs .eh_frame. That lies after the bundles, in the segment that pruning adds.
int NUMBERED(throw_and_catch)() {
  try {
    throw NUMBER;
  } catch (int number) {
    return number;
  }
}
