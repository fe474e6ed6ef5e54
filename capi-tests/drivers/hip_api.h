// The types and numbers of HIP that the double uses, so that it builds with no ROCm.
//
// With -DVENDOR_HEADERS they come from AMD's own header instead. One test runs the device suite
// that way, which checks the library's numbers, and the double's signatures, against AMD's.
#pragma once

#ifdef VENDOR_HEADERS
#include <hip/hip_runtime_api.h>
#else

#include <cstddef>

using hipDevice_t = int;
using hipDeviceptr_t = void *;
using hipEvent_t = struct HipEvent *;
using hipFunction_t = struct HipFunction *;
using hipModule_t = struct HipModule *;
using hipStream_t = struct HipStream *;

struct hipUUID {
  char bytes[16];
};

// The library reads only one field.
#ifdef HIP_5_2
struct hipDeviceProp_t {
  char earlier_fields[396];
  char gcnArchName[256];
  char later_fields[140];
};
#else
struct hipDeviceProp_t {
  char earlier_fields[1160];
  char gcnArchName[256];
  char later_fields[56];
};

// HIP 6 changed the struct, and exports the function for the new one under this name.
#define hipGetDeviceProperties hipGetDevicePropertiesR0600
#endif

enum hipPointer_attribute : int {
  HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
};

enum hipError_t {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorInvalidImage = 200,
  hipErrorNotFound = 500,
  hipErrorNotReady = 600,
};

enum hipDeviceAttribute_t : int {
  hipDeviceAttributeClockRate = 5,
  hipDeviceAttributeCooperativeLaunch = 10,
  hipDeviceAttributeMaxBlockDimX = 26,
  hipDeviceAttributeMaxBlockDimY = 27,
  hipDeviceAttributeMaxBlockDimZ = 28,
  hipDeviceAttributeMaxGridDimX = 29,
  hipDeviceAttributeMaxGridDimY = 30,
  hipDeviceAttributeMaxGridDimZ = 31,
  hipDeviceAttributeMaxThreadsPerBlock = 56,
  hipDeviceAttributeMemoryClockRate = 60,
  hipDeviceAttributeMultiprocessorCount = 63,
  hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
};

constexpr int hipCpuDeviceId = -1;
constexpr unsigned hipEventDefault = 0;
constexpr unsigned hipEventDisableTiming = 2;
constexpr unsigned hipHostMallocPortable = 1;
constexpr unsigned hipHostMallocMapped = 2;
constexpr unsigned hipHostRegisterPortable = 1;
constexpr unsigned hipHostRegisterMapped = 2;
constexpr unsigned hipMemAttachGlobal = 1;
constexpr unsigned hipStreamNonBlocking = 1;

static void *const HIP_LAUNCH_PARAM_BUFFER_POINTER = reinterpret_cast<void *>(1);
static void *const HIP_LAUNCH_PARAM_BUFFER_SIZE = reinterpret_cast<void *>(2);
static void *const HIP_LAUNCH_PARAM_END = reinterpret_cast<void *>(3);

#endif
