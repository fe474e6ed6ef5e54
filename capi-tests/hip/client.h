// What the clients of AMD's HIP runtime share.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>

inline void require_success(hipError_t status, const char *call) {
  if (status == hipSuccess)
    return;
  std::fprintf(stderr, "%s gave %s\n", call, hipGetErrorName(status));
  std::exit(1);
}

#define HIP(call) require_success(call, #call)

// From kernels.hip: the host's handles for the kernel and its two variables.
extern "C" const void *probe_handle();
extern "C" const void *target_handle();
extern "C" const void *target_address_handle();

constexpr unsigned PROBE_GROUPS = 3;
constexpr unsigned PROBE_GROUP_SIZE = 64;

// Launches the kernel of kernels.hip on the current GPU, and waits for it.
inline void launch_probe(float *values) {
  void *arguments[] = {&values};
  HIP(hipLaunchKernel(probe_handle(), dim3(PROBE_GROUPS), dim3(PROBE_GROUP_SIZE), arguments, 0,
                      nullptr));
  HIP(hipDeviceSynchronize());
}
