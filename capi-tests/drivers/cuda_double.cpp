// A test double of libcuda.so.1. cuda.h checks each signature, and gives each function its
// versioned name.
#include <cuda.h>

#include "model.h"

using namespace model;
static_assert(int(CUDA_ERROR_INVALID_VALUE) == INVALID_VALUE &&
              int(CUDA_ERROR_OUT_OF_MEMORY) == NO_MEMORY &&
              int(CUDA_ERROR_INVALID_IMAGE) == BAD_IMAGE &&
              int(CUDA_ERROR_NOT_FOUND) == NOT_FOUND && int(CUDA_ERROR_NOT_READY) == NOT_READY);

#define RETURN(...)                                                                                \
  {                                                                                                \
    return CUresult((__VA_ARGS__));                                                                \
  }
#define REQUIRE(condition) [&] { CHECK(condition); }()
static void *at(CUdeviceptr address) { return reinterpret_cast<void *>(address); }
static char contexts[2];
static int device_of(CUcontext context) {
  return REQUIRE(context), int(reinterpret_cast<char *>(context) - contexts);
}

CUresult cuInit(unsigned flags) RETURN(REQUIRE(flags == 0), start()) CUresult
    cuGetErrorString(CUresult, const char **text)
        RETURN(*text = "the double's text", SUCCESS) CUresult cuDriverGetVersion(int *version)
            RETURN(*version = 12040, SUCCESS) CUresult cuDeviceGetCount(int *count)
                RETURN(*count = 2, SUCCESS) CUresult cuDeviceGet(CUdevice *device, int ordinal)
                    RETURN(*device = ordinal, SUCCESS) CUresult
    cuDeviceGetName(char *name, int size, CUdevice)
        RETURN(std::snprintf(name, size, "CUDA double"), SUCCESS) CUresult
    cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
        RETURN(std::memset(uuid, 0xa0 + device, sizeof *uuid), SUCCESS) CUresult
    cuDeviceTotalMem(size_t *bytes, CUdevice) RETURN(*bytes = size_t(1) << 33, SUCCESS) CUresult
    cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
#define A(name) CU_DEVICE_ATTRIBUTE_##name
  static const std::map<int, int> values = {
      {A(MAX_THREADS_PER_BLOCK), 1000}, {A(MAX_BLOCK_DIM_X), 1001},
      {A(MAX_BLOCK_DIM_Y), 1002},       {A(MAX_BLOCK_DIM_Z), 1003},
      {A(MAX_GRID_DIM_X), 10},          {A(MAX_GRID_DIM_Y), 100},
      {A(MAX_GRID_DIM_Z), 1000},        {A(MAX_SHARED_MEMORY_PER_BLOCK), 49152},
      {A(CLOCK_RATE), 1500000},         {A(MEMORY_CLOCK_RATE), 900000},
      {A(MULTIPROCESSOR_COUNT), 80},    {A(COMPUTE_CAPABILITY_MAJOR), 8},
      {A(COMPUTE_CAPABILITY_MINOR), 6}};
  return *value = values.at(attribute), CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
    RETURN(*context = CUcontext(contexts + device), SUCCESS) CUresult
    cuCtxSetCurrent(CUcontext context) RETURN(current = device_of(context), SUCCESS) CUresult
    cuCtxSynchronize() RETURN(synchronize_device()) CUresult
    cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
        RETURN(REQUIRE(device_of(peer) != current && flags == 0), SUCCESS)

            const unsigned PINNING = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP,
                           REGISTERING = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
CUresult cuMemAlloc(CUdeviceptr *out, size_t size) RETURN(allocate(out, size, DEVICE)) CUresult
    cuMemHostAlloc(void **out, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == PINNING), allocate(out, size, PINNED)) CUresult
    cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == CU_MEM_ATTACH_GLOBAL), allocate(out, size, MANAGED)) CUresult
    cuMemFree(CUdeviceptr block) RETURN(release(at(block), false)) CUresult
    cuMemFreeHost(void *block) RETURN(release(block, true)) CUresult
    cuMemHostRegister(void *start, size_t size, unsigned flags)
        RETURN(REQUIRE(flags == REGISTERING), pin(start, size)) CUresult
    cuMemHostGetDevicePointer(CUdeviceptr *out, void *start, unsigned flags)
        RETURN(REQUIRE(flags == 0), *out = CUdeviceptr(start), SUCCESS) CUresult
    cuMemHostUnregister(void *start) RETURN(unpin(start))

        CUresult cuStreamCreate(CUstream *out, unsigned flags)
            RETURN(REQUIRE(flags == CU_STREAM_NON_BLOCKING), create_stream(out)) CUresult
    cuStreamDestroy(CUstream on) RETURN(destroy_stream(on)) CUresult
    cuStreamSynchronize(CUstream on) RETURN(wait_stream(on, false)) CUresult
    cuStreamQuery(CUstream on) RETURN(wait_stream(on, true)) CUresult
    cuStreamWaitEvent(CUstream on, CUevent event, unsigned flags)
        RETURN(REQUIRE(flags == 0), stream_wait(on, event)) CUresult
    cuEventCreate(CUevent *out, unsigned flags)
        RETURN(REQUIRE(flags == CU_EVENT_DISABLE_TIMING), create_event(out)) CUresult
    cuEventDestroy(CUevent event) RETURN(destroy_event(event)) CUresult
    cuEventRecord(CUevent event, CUstream on) RETURN(record(event, on)) CUresult
    cuEventSynchronize(CUevent event) RETURN(wait_event(event, false)) CUresult
    cuEventQuery(CUevent event) RETURN(wait_event(event, true))

        CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream on)
            RETURN(copy(at(to), current, from, -1, size, on)) CUresult
    cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream on)
        RETURN(copy(to, -1, at(from), current, size, on)) CUresult
    cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream on)
        RETURN(copy(at(to), current, at(from), current, size, on)) CUresult
    cuMemcpyPeerAsync(CUdeviceptr to, CUcontext target, CUdeviceptr from, CUcontext source,
                      size_t size, CUstream on)
        RETURN(copy(at(to), device_of(target), at(from), device_of(source), size, on)) CUresult
    cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream on)
        RETURN(set(at(to), value, count, on)) CUresult
    cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream on)
        RETURN(set(at(to), value, count, on)) CUresult
    cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream on)
        RETURN(set(at(to), value, count, on))

    // PTX is read up to its NUL, so Valgrind sees if there is none.
    CUresult cuModuleLoadData(CUmodule *out, const void *image) {
  std::string text = static_cast<const char *>(image);
  size_t start = text.find("__init_array_object_");
  if (start == std::string::npos)
    return CUresult(BAD_IMAGE);
  std::string constructor = text.substr(start, text.find(' ', start) - start);
  return CUresult(load(
      out, text, {{constructor, CONSTRUCTOR}, {"__init_array_start", 0}, {"__init_array_end", 0}}));
}
CUresult cuModuleUnload(CUmodule module) RETURN(unload(module)) CUresult
    cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
        RETURN(function(out, module, name, 48 << 10)) CUresult
    cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
        RETURN(global(address, size, module, name)) CUresult
    cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t *offset, size_t *size) {
  auto &parameters = reinterpret_cast<Function *>(kernel)->parameters;
  return index < parameters.size() ? std::tie(*offset, *size) = parameters[index],
                                                       CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value)
    RETURN(REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
           reinterpret_cast<Function *>(kernel)->most_shared = value, SUCCESS) CUresult
    cuOccupancyMaxPotentialBlockSize(int *groups, int *size, CUfunction,
                                     CUoccupancyB2DSize callback, size_t, int limit)
        RETURN(REQUIRE(!callback && limit == 0), *groups = 0, *size = 256, SUCCESS) CUresult
    cuLaunchKernel(CUfunction kernel, unsigned x, unsigned y, unsigned z, unsigned width,
                   unsigned height, unsigned depth, unsigned shared, CUstream on, void **parameters,
                   void **extra) RETURN(REQUIRE(!parameters && y * z * height * depth == 1),
                                        launch(kernel, x, width, shared, on, extra,
                                               {CU_LAUNCH_PARAM_BUFFER_POINTER,
                                                CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END},
                                               true))
