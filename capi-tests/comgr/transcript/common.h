// Writing the lines of the transcript, and the inputs that several of its parts use.
#pragma once

#include <cctype>

#include "../../bundles.h"
#include "../../cases.h"
#include "../code_object.h"

// From the command line.
inline Text fixtures;
inline bool spare_crashes;

// The condition of each case that would crash AMD's library.
inline bool may_crash() { return !spare_crashes; }

inline Text fixture(const char *name) { return read_file(fixtures + "/" + name); }

// One piece of a line. The pieces in a pair of braces are worked out from left to right.
struct Answer {
  Text written;

  Answer(const Text &answer) : written(answer) {}
  Answer(const char *answer) : written(answer) {}
  Answer(amd_comgr_status_t status) : written(text(status)) {}
  Answer(size_t number) : written(text(number)) {}
};

using Answers = std::initializer_list<Answer>;

// Prints `label: answers;`, with each unprintable byte in hexadecimal.
inline void say(const Text &label, Answers answers) {
  std::printf("%s: ", label.c_str());
  for (const Answer &answer : answers) {
    for (unsigned char byte : answer.written) {
      std::printf(std::isprint(byte) ? "%c" : "\\x%02x", byte);
    }
  }
  std::printf(";\n");
}

// For an answer that is meant to differ from AMD's.
inline void say_differs(const Text &label, Answers answers) { say("differs: " + label, answers); }

// For an answer where AMD's library crashes. Its case must have the condition `may_crash`.
inline void say_crashes(const Text &label, Answers answers) { say("crashes: " + label, answers); }

// The ID under which Clang bundles HIP code for a target.
inline Text hip_id(const char *target) { return "hipv4-" + AMD + target; }

// Has a processor that the fixtures have too, one that LLVM has dropped, and an ID of the old form,
// which lacks the empty environment.
inline Text odd_bundle() {
  return plain_bundle({{hip_id("gfx1100"), "later"},
                       {hip_id("gfx941"), "941"},
                       {"hip-amdgcn-amd-amdhsa-gfx900", "old"}});
}
