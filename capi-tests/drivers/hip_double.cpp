// A test double of libamdhip64. Each function checks its flags, and leaves the rest to the model.
#include <dlfcn.h>
#include <elf.h>

#include "hip_api.h"
#include "model/modules.h"

using model::current_device;
using model::HOST;
using model::Memory;

static_assert(int(hipErrorInvalidValue) == model::INVALID_VALUE);
static_assert(int(hipErrorOutOfMemory) == model::NO_MEMORY);
static_assert(int(hipErrorInvalidImage) == model::BAD_IMAGE);
static_assert(int(hipErrorNotFound) == model::NOT_FOUND);
static_assert(int(hipErrorNotReady) == model::NOT_READY);
static_assert(hipCpuDeviceId == HOST);

#ifdef HIP_5_2
constexpr int VERSION = 50221153;
#else
constexpr int VERSION = 60443484;
#endif
constexpr size_t MAX_SHARED_BYTES = 64 * 1024;

// The part of a code object's `e_flags` that names its processor, and two of its values.
constexpr uint32_t PROCESSOR_MASK = 0xff;
constexpr uint32_t GFX90A = 0x3f;
constexpr uint32_t GFX11_GENERIC = 0x54;

struct Gpu {
  const char *target;
  // Of the one entry in fixtures/kernels.hipfb that runs on it.
  uint32_t processor_of_code;
};

#ifndef FIRST_TARGET
#define FIRST_TARGET "gfx90a:sramecc+:xnack-"
#endif

constexpr Gpu GPUS[model::DEVICE_COUNT] = {
    {FIRST_TARGET, GFX90A},
    {"gfx1100", GFX11_GENERIC},
};

template <typename Function> static Function *find(void *library, const char *name) {
  void *function = dlsym(library, name);
  CHECK(function);
  return reinterpret_cast<Function *>(function);
}

// HIP calls its COMGR while it starts, and that may be the very library that is starting HIP.
static void call_back_into_the_library() {
  void *library = dlopen("liboffloadkit.so", RTLD_NOW | RTLD_NOLOAD);
  if (!library) {
    // The command has the runtime built in.
    return;
  }
  auto create_set = find<int(uint64_t *)>(library, "amd_comgr_create_data_set");
  auto destroy_set = find<int(uint64_t)>(library, "amd_comgr_destroy_data_set");
  uint64_t set;
  CHECK(create_set(&set) == 0);
  CHECK(destroy_set(set) == 0);

  // A start within the start must be an error, and not a deadlock.
  auto start_again = find<void *()>(library, "olInit");
  CHECK(start_again() != nullptr);
}

static int attribute_value(hipDeviceAttribute_t attribute) {
  const std::map<hipDeviceAttribute_t, int> values = {
      {hipDeviceAttributeMaxThreadsPerBlock, model::MAX_GROUP_SIZE},
      {hipDeviceAttributeMaxBlockDimX, model::MAX_GROUP_SIZE_X},
      {hipDeviceAttributeMaxBlockDimY, model::MAX_GROUP_SIZE_Y},
      {hipDeviceAttributeMaxBlockDimZ, model::MAX_GROUP_SIZE_Z},
      {hipDeviceAttributeMaxGridDimX, model::MAX_GROUPS_X},
      {hipDeviceAttributeMaxGridDimY, model::MAX_GROUPS_Y},
      {hipDeviceAttributeMaxGridDimZ, model::MAX_GROUPS_Z},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, MAX_SHARED_BYTES},
      {hipDeviceAttributeClockRate, model::CLOCK_KHZ},
      {hipDeviceAttributeMemoryClockRate, model::MEMORY_CLOCK_KHZ},
      {hipDeviceAttributeMultiprocessorCount, model::COMPUTE_UNITS},
      {hipDeviceAttributeCooperativeLaunch, true},
  };
  CHECK(values.count(attribute));
  return values.at(attribute);
}

extern "C" {

// The driver and its devices.

hipError_t hipInit(unsigned flags) {
  CHECK(flags == 0);
  call_back_into_the_library();
  return hipError_t(model::start());
}

#ifdef HIP_5_2
const char *hipGetErrorString(hipError_t) { return model::ERROR_TEXT; }
#else
hipError_t hipDrvGetErrorString(hipError_t, const char **text) {
  *text = model::ERROR_TEXT;
  return hipSuccess;
}
#endif

hipError_t hipDriverGetVersion(int *version) {
  *version = VERSION;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
  *count = model::DEVICE_COUNT;
  return hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
  *device = ordinal;
  return hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int size, hipDevice_t) {
  std::snprintf(name, size, "HIP double");
  return hipSuccess;
}

// HIP's are text, where CUDA's are bytes.
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device) {
  std::memset(uuid, 'a' + device, sizeof *uuid);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t) {
  *bytes = model::MEMORY_BYTES;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  *properties = {};
  std::strcpy(properties->gcnArchName, GPUS[device].target);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int /*device*/) {
  *value = attribute_value(attribute);
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  current_device = device;
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() { return hipError_t(model::synchronize_device()); }

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  CHECK(peer != current_device);
  CHECK(flags == 0);
  return hipSuccess;
}

// Memory.

hipError_t hipMalloc(void **out, size_t size) {
  return hipError_t(model::allocate(out, size, Memory::DEVICE));
}

hipError_t hipHostMalloc(void **out, size_t size, unsigned flags) {
  CHECK(flags == (hipHostMallocPortable | hipHostMallocMapped));
  return hipError_t(model::allocate(out, size, Memory::PINNED));
}

hipError_t hipMallocManaged(void **out, size_t size, unsigned flags) {
  CHECK(flags == hipMemAttachGlobal);
  return hipError_t(model::allocate(out, size, Memory::MANAGED));
}

hipError_t hipFree(void *block) { return hipError_t(model::free_device_or_managed(block)); }

hipError_t hipHostFree(void *block) { return hipError_t(model::free_pinned(block)); }

hipError_t hipHostRegister(void *start, size_t size, unsigned flags) {
  CHECK(flags == (hipHostRegisterPortable | hipHostRegisterMapped));
  return hipError_t(model::pin(start, size));
}

hipError_t hipHostGetDevicePointer(void **out, void *start, unsigned flags) {
  CHECK(flags == 0);
  *out = start;
  return hipSuccess;
}

hipError_t hipPointerGetAttribute(void *value, hipPointer_attribute attribute,
                                  hipDeviceptr_t address) {
  CHECK(attribute == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  return hipError_t(model::find_owner(value, address));
}

hipError_t hipHostUnregister(void *start) { return hipError_t(model::unpin(start)); }

// Streams and events.

hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags) {
  CHECK(flags == hipStreamNonBlocking);
  return hipError_t(model::create_stream(out));
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return hipError_t(model::destroy_stream(stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return hipError_t(model::synchronize_stream(stream));
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipError_t(model::query_stream(stream)); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  CHECK(flags == 0);
  return hipError_t(model::make_stream_wait(stream, event));
}

hipError_t hipEventCreateWithFlags(hipEvent_t *out, unsigned flags) {
  CHECK(flags == hipEventDisableTiming || flags == hipEventDefault);
  return hipError_t(model::create_event(out, flags == hipEventDefault));
}

hipError_t hipEventDestroy(hipEvent_t event) { return hipError_t(model::destroy_event(event)); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return hipError_t(model::record_event(event, stream));
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return hipError_t(model::synchronize_event(event));
}

hipError_t hipEventQuery(hipEvent_t event) { return hipError_t(model::query_event(event)); }

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
  return hipError_t(model::elapsed_time(milliseconds, start, end));
}

// Copies and fills.

hipError_t hipMemPrefetchAsync(const void *start, size_t size, int to, hipStream_t stream) {
  return hipError_t(model::prefetch(start, size, to, stream));
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void *from, size_t size, hipStream_t stream) {
  return hipError_t(model::copy(to, current_device, from, HOST, size, stream));
}

hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
  return hipError_t(model::copy(to, HOST, from, current_device, size, stream));
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size,
                              hipStream_t stream) {
  return hipError_t(model::copy(to, current_device, from, current_device, size, stream));
}

hipError_t hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                              size_t size, hipStream_t stream) {
  return hipError_t(model::copy(to, to_device, from, from_device, size, stream));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream) {
  return hipError_t(model::fill(to, value, count, stream));
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream) {
  return hipError_t(model::fill(to, value, count, stream));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return hipError_t(model::fill(to, value, count, stream));
}

// Modules and launches.

hipError_t hipModuleLoadData(hipModule_t *out, const void *image) {
  // The call has no size, so a driver reads as far as the file's own headers say.
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  std::string code(static_cast<const char *>(image), size);

  CHECK(current_device != HOST);
  if ((header.e_flags & PROCESSOR_MASK) != GPUS[current_device].processor_of_code) {
    return hipErrorInvalidImage;
  }
  return hipError_t(model::load_module(out, code, model::initial_variables()));
}

hipError_t hipModuleUnload(hipModule_t module) { return hipError_t(model::unload_module(module)); }

hipError_t hipModuleGetFunction(hipFunction_t *out, hipModule_t module, const char *name) {
  // HIP aborts on a function that is no kernel.
  CHECK(std::strcmp(name, "device_function") != 0);
  return hipError_t(model::find_function(out, module, name, MAX_SHARED_BYTES));
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t *address, size_t *size, hipModule_t module,
                              const char *name) {
  // HIP aborts on a kernel's descriptor.
  CHECK(!contains(name, ".kd"));
  return hipError_t(model::find_variable(address, size, module, name));
}

hipError_t hipModuleOccupancyMaxPotentialBlockSize(int *least_groups, int *group_size,
                                                   hipFunction_t, size_t /*shared_bytes*/,
                                                   int size_limit) {
  // HIP looks neither at the kernel's launch bounds nor at whether the shared memory fits.
  constexpr int WAVE_SIZE = 64;
  *least_groups = 0;
  *group_size = model::SUGGESTED_GROUP_SIZE;
  if (size_limit != 0) {
    int whole_waves = (size_limit + WAVE_SIZE - 1) / WAVE_SIZE * WAVE_SIZE;
    *group_size = std::min(*group_size, whole_waves);
  }
  return hipSuccess;
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, hipFunction_t,
                                                              int group_size,
                                                              size_t /*shared_bytes*/) {
  *groups = model::groups_per_unit(group_size);
  return hipSuccess;
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned groups_x,
                                            unsigned groups_y, unsigned groups_z, unsigned size_x,
                                            unsigned size_y, unsigned size_z, unsigned shared_bytes,
                                            hipStream_t stream, void **parameters) {
  model::Dimensions groups = {groups_x, groups_y, groups_z};
  model::Dimensions group_size = {size_x, size_y, size_z};
  return hipError_t(
      model::launch_cooperatively(function, groups, group_size, shared_bytes, parameters, stream));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups_x, unsigned groups_y,
                                 unsigned groups_z, unsigned size_x, unsigned size_y,
                                 unsigned size_z, unsigned shared_bytes, hipStream_t stream,
                                 void **parameters, void **extra) {
  CHECK(!parameters || !extra);
  std::string arguments = model::arguments_in(
      extra, {HIP_LAUNCH_PARAM_BUFFER_POINTER, HIP_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_END});
  if (parameters) {
    arguments = model::arguments_at(parameters, function);
  }
  // The newest HIP refuses any bytes for a kernel without parameters.
  if (!arguments.empty() && model::function_of(function).kernel.parameters.empty()) {
    return hipErrorInvalidValue;
  }
  model::Dimensions groups = {groups_x, groups_y, groups_z};
  model::Dimensions group_size = {size_x, size_y, size_z};
  return hipError_t(model::launch(function, groups, group_size, shared_bytes, arguments, stream));
}

} // extern "C"
