// Device code that reveals, without being run, how it was chosen and loaded.
#include "../fixtures/sources/hip_prelude.h"

// Tells two builds for one processor apart.
#ifndef EDITION
#define EDITION ""
#endif

#ifdef __HIP_DEVICE_COMPILE__
#define TARGET EDITION __amdgcn_target_id__
#else
#define TARGET "host"
#endif

// Says which entry of the bundle the runtime chose.
__device__ char target[32] = TARGET;
// Holds the right address only if the loader relocated the code.
__device__ char *target_address = target;

#ifdef BALLAST
// Makes the code larger by the content of this file.
__device__ unsigned char ballast[] = {
#embed BALLAST
};
#endif

// Claims so many vector registers that they limit its occupancy.
extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void
probe(float *values) {
#ifdef __HIP_DEVICE_COMPILE__
  asm volatile("" ::: "v159");
#endif
  *values = *target_address;
}

#ifndef __HIP_DEVICE_COMPILE__
extern "C" const void *probe_handle() { return (const void *)probe; }
extern "C" const void *target_handle() { return target; }
extern "C" const void *target_address_handle() { return &target_address; }
#endif
