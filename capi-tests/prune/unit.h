// The host code of one translation unit of the file to be pruned. NUMBER tells the units apart.
#pragma once

#define JOIN(a, b) a##b
#define JOIN_EXPANDED(a, b) JOIN(a, b)
// `name` with this unit's number after it.
#define NUMBERED(name) JOIN_EXPANDED(name, NUMBER)

// Unwinding needs .eh_frame. That lies after the bundles, in the segment that pruning adds.
int NUMBERED(throw_and_catch)() {
  try {
    throw NUMBER;
  } catch (int number) {
    return number;
  }
}
