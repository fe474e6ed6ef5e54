// A test double of libamdhip64. HIP's header checks each signature, and gives each function its
// versioned name.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include "model.h"

using namespace model;
static_assert(int(hipErrorInvalidValue) == INVALID_VALUE && int(hipErrorOutOfMemory) == NO_MEMORY &&
              int(hipErrorInvalidImage) == BAD_IMAGE && int(hipErrorNotFound) == NOT_FOUND &&
              int(hipErrorNotReady) == NOT_READY);

#define RETURN(...)                                                                                \
  {                                                                                                \
    return hipError_t((__VA_ARGS__));                                                              \
  }
#define REQUIRE(condition) [&] { CHECK(condition); }()

// HIP calls its COMGR while it starts, and that may be the very library which is starting HIP.
static void call_comgr() {
  void *library = dlopen("liboffloadkit.so", RTLD_NOW | RTLD_NOLOAD);
  if (!library)
    return;
  uint64_t set;
  CHECK(reinterpret_cast<int (*)(uint64_t *)>(dlsym(library, "amd_comgr_create_data_set"))(&set) ==
        0);
  CHECK(reinterpret_cast<int (*)(uint64_t)>(dlsym(library, "amd_comgr_destroy_data_set"))(set) ==
        0);
  CHECK(reinterpret_cast<void *(*)()>(dlsym(library, "olInit"))() != nullptr);
}

// Reads an ELF file as a driver does, by its own headers.
static std::string whole_elf(const void *image) {
  uint64_t table;
  uint16_t count;
  auto bytes = static_cast<const char *>(image);
  std::memcpy(&table, bytes + 40, 8), std::memcpy(&count, bytes + 60, 2);
  return {bytes, table + 64 * count};
}

hipError_t hipInit(unsigned flags) RETURN(REQUIRE(flags == 0), call_comgr(), start()) hipError_t
    hipDrvGetErrorString(hipError_t, const char **text)
        RETURN(*text = "the double's text", SUCCESS) hipError_t hipDriverGetVersion(int *version)
            RETURN(*version = 60443484, SUCCESS) hipError_t hipGetDeviceCount(int *count)
                RETURN(*count = 2, SUCCESS) hipError_t
    hipDeviceGet(hipDevice_t *device, int ordinal) RETURN(*device = ordinal, SUCCESS) hipError_t
    hipDeviceGetName(char *name, int size, hipDevice_t)
        RETURN(std::snprintf(name, size, "HIP double"), SUCCESS) hipError_t
    hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
        RETURN(std::memset(uuid, 'a' + device, sizeof *uuid), SUCCESS) hipError_t
    hipDeviceTotalMem(size_t *bytes, hipDevice_t)
        RETURN(*bytes = size_t(1) << 33, SUCCESS) hipError_t
    hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
        RETURN(*properties = {},
               std::strcpy(properties->gcnArchName, device ? "gfx1100" : "gfx90a:sramecc+:xnack-"),
               SUCCESS) hipError_t
    hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int) {
#define A(name) hipDeviceAttribute##name
  static const std::map<int, int> values = {
      {A(MaxThreadsPerBlock), 1000}, {A(MaxBlockDimX), 1001},
      {A(MaxBlockDimY), 1002},       {A(MaxBlockDimZ), 1003},
      {A(MaxGridDimX), 10},          {A(MaxGridDimY), 100},
      {A(MaxGridDimZ), 1000},        {A(MaxSharedMemoryPerBlock), 49152},
      {A(ClockRate), 1500000},       {A(MemoryClockRate), 900000},
      {A(MultiprocessorCount), 80}};
  return *value = values.at(attribute), hipSuccess;
}
hipError_t hipSetDevice(int device) RETURN(current = device, SUCCESS) hipError_t
    hipDeviceSynchronize() RETURN(synchronize_device()) hipError_t
    hipDeviceEnablePeerAccess(int peer, unsigned flags)
        RETURN(REQUIRE(peer != current && flags == 0), SUCCESS)

            const unsigned PINNING = hipHostMallocPortable | hipHostMallocMapped,
                           REGISTERING = hipHostRegisterPortable | hipHostRegisterMapped;
hipError_t hipMalloc(void **out, size_t size) RETURN(allocate(out, size, DEVICE)) hipError_t
    hipHostMalloc(void **out, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == PINNING), allocate(out, size, PINNED)) hipError_t
    hipMallocManaged(void **out, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == hipMemAttachGlobal), allocate(out, size, MANAGED)) hipError_t
    hipFree(void *block) RETURN(release(block, false)) hipError_t hipHostFree(void *block)
        RETURN(release(block, true)) hipError_t
    hipHostRegister(void *start, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == REGISTERING), pin(start, size)) hipError_t
    hipHostGetDevicePointer(void **out, void *start, unsigned flags)
        RETURN(REQUIRE(flags == 0), *out = start, SUCCESS) hipError_t hipHostUnregister(void *start)
            RETURN(unpin(start))

                hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags)
                    RETURN(REQUIRE(flags == hipStreamNonBlocking), create_stream(out)) hipError_t
    hipStreamDestroy(hipStream_t on) RETURN(destroy_stream(on)) hipError_t
    hipStreamSynchronize(hipStream_t on) RETURN(wait_stream(on, false)) hipError_t
    hipStreamQuery(hipStream_t on) RETURN(wait_stream(on, true)) hipError_t
    hipStreamWaitEvent(hipStream_t on, hipEvent_t event, unsigned flags)
        RETURN(REQUIRE(flags == 0), stream_wait(on, event)) hipError_t
    hipEventCreateWithFlags(hipEvent_t *out, unsigned flags)
        RETURN(REQUIRE(flags == hipEventDisableTiming), create_event(out)) hipError_t
    hipEventDestroy(hipEvent_t event) RETURN(destroy_event(event)) hipError_t
    hipEventRecord(hipEvent_t event, hipStream_t on) RETURN(record(event, on)) hipError_t
    hipEventSynchronize(hipEvent_t event) RETURN(wait_event(event, false)) hipError_t
    hipEventQuery(hipEvent_t event) RETURN(wait_event(event, true))

        hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void *from, size_t size, hipStream_t on)
            RETURN(copy(to, current, from, -1, size, on)) hipError_t
    hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t size, hipStream_t on)
        RETURN(copy(to, -1, from, current, size, on)) hipError_t
    hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size, hipStream_t on)
        RETURN(copy(to, current, from, current, size, on)) hipError_t
    hipMemcpyPeerAsync(void *to, int target, const void *from, int source, size_t size,
                       hipStream_t on) RETURN(copy(to, target, from, source, size, on)) hipError_t
    hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t on)
        RETURN(set(to, value, count, on)) hipError_t
    hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t on)
        RETURN(set(to, value, count, on)) hipError_t
    hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t on)
        RETURN(set(to, value, count, on))

    // The entry must be the one for this device: its own processor's, or its generic target's.
    hipError_t hipModuleLoadData(hipModule_t *out, const void *image) {
  std::string elf = whole_elf(image);
  return hipError_t(elf[48] == (current ? 0x54 : 0x3f) ? load(out, elf, {}) : BAD_IMAGE);
}
hipError_t hipModuleUnload(hipModule_t module) RETURN(unload(module)) hipError_t
    hipModuleGetFunction(hipFunction_t *out, hipModule_t module, const char *name)
        RETURN(function(out, module, name, 64 << 10)) hipError_t
    hipModuleGetGlobal(hipDeviceptr_t *address, size_t *size, hipModule_t module, const char *name)
        RETURN(global(address, size, module, name)) hipError_t
    hipModuleOccupancyMaxPotentialBlockSize(int *groups, int *size, hipFunction_t, size_t,
                                            int limit)
        RETURN(REQUIRE(limit == 0), *groups = 0, *size = 256, SUCCESS) hipError_t
    hipModuleLaunchKernel(hipFunction_t kernel, unsigned x, unsigned y, unsigned z, unsigned width,
                          unsigned height, unsigned depth, unsigned shared, hipStream_t on,
                          void **parameters, void **extra)
        RETURN(REQUIRE(!parameters && y * z * height * depth == 1),
               launch(kernel, x, width, shared, on, extra,
                      {HIP_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                       HIP_LAUNCH_PARAM_END},
                      false))
