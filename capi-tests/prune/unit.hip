// One translation unit of the file to be pruned. NUMBER tells the units apart.
#include "../fixtures/sources/hip_prelude.h"

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

// Ballast, so that dropping a target frees whole pages.
__device__ int NAMED(table, NUMBER)[8192] = {NUMBER};
__global__ void NAMED(kernel, NUMBER)(int *out) { *out = NAMED(table, NUMBER)[*out]; }

// Unwinding needs .eh_frame, which lies after the bundles.
int NAMED(throw_and_catch, NUMBER)() {
  try {
    throw NUMBER;
  } catch (int number) {
    return number;
  }
}
