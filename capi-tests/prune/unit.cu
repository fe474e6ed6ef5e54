// One translation unit of the file to be pruned, for nvcc.
#include "unit.h"

// Ballast, so that dropping a target frees whole pages.
__device__ int NUMBERED(table)[8192] = {NUMBER};

__global__ void NUMBERED(kernel)(int *out) { *out = NUMBERED(table)[*out]; }
