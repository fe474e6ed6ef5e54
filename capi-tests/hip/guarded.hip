// A kernel that only gfx942 gets, although the host always registers it.
#include "../fixtures/sources/hip_prelude.h"

extern "C" __global__ void everywhere(float *value) { *value += 1; }

#if !defined(__HIP_DEVICE_COMPILE__) || defined(__gfx942__)
extern "C" __global__ void guarded(float *value) { *value *= 3; }
#endif

#ifndef __HIP_DEVICE_COMPILE__
extern "C" const void *guarded_handle() { return (const void *)guarded; }
#endif
