// A test double of libcuda.so.1. Each function checks its flags, and leaves the rest to the model.
#include <dlfcn.h>

#include "../fatbins.h"
#include "cuda_api.h"
#include "model/modules.h"

using model::current_device;
using model::HOST;
using model::Memory;

static_assert(int(CUDA_ERROR_INVALID_VALUE) == model::INVALID_VALUE);
static_assert(int(CUDA_ERROR_OUT_OF_MEMORY) == model::NO_MEMORY);
static_assert(int(CUDA_ERROR_NOT_INITIALIZED) == model::NOT_STARTED);
static_assert(int(CUDA_ERROR_INVALID_IMAGE) == model::BAD_IMAGE);
static_assert(int(CUDA_ERROR_NOT_FOUND) == model::NOT_FOUND);
static_assert(int(CUDA_ERROR_NOT_READY) == model::NOT_READY);
static_assert(CU_DEVICE_CPU == HOST);

constexpr int VERSION_12_4 = 12040;
// The GPUs are sm_86, unless the double is built with another number.
#ifndef SM_NUMBER
#define SM_NUMBER 86
#endif
constexpr int CAPABILITY_MAJOR = SM_NUMBER / 10;
constexpr int CAPABILITY_MINOR = SM_NUMBER % 10;
constexpr size_t MAX_SHARED_BYTES_ON_REQUEST = 99 * 1024;

// A device's context is the address of its element.
static char contexts[model::DEVICE_COUNT];

static int device_of(CUcontext context) {
  CHECK(context);
  return reinterpret_cast<char *>(context) - contexts;
}

static void *pointer_to(CUdeviceptr address) { return reinterpret_cast<void *>(address); }

static int attribute_value(CUdevice_attribute attribute) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, model::MAX_GROUP_SIZE},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, model::MAX_GROUP_SIZE_X},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, model::MAX_GROUP_SIZE_Y},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, model::MAX_GROUP_SIZE_Z},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, model::MAX_GROUPS_X},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, model::MAX_GROUPS_Y},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, model::MAX_GROUPS_Z},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, model::SHARED_MEMORY_BYTES},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, model::CLOCK_KHZ},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, model::MEMORY_CLOCK_KHZ},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, model::COMPUTE_UNITS},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, true},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CAPABILITY_MAJOR},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, CAPABILITY_MINOR},
  };
  CHECK(values.count(attribute));
  return values.at(attribute);
}

// PTX runs on its target and on later GPUs, unless the target has the suffix `a`.
static bool can_compile(const std::string &ptx) {
  int number = 0;
  char suffix = 0;
  size_t directive = ptx.rfind(".target ");
  CHECK(directive != std::string::npos);
  // The name begins with `sm_` or `compute_`.
  CHECK(std::sscanf(&ptx[directive], ".target %*[a-z]_%d%c", &number, &suffix) == 2);
  return suffix == 'a' ? number == SM_NUMBER : number <= SM_NUMBER;
}

template <typename Function>
static Function *system_function(const char *library, const char *name) {
  void *function = dlsym(dlopen(library, RTLD_NOW | RTLD_NODELETE), name);
  CHECK(function);
  return reinterpret_cast<Function *>(function);
}

// The system's own libraries expand an entry.
static std::string code_of(const fatbins::Entry &entry) {
  const char *stored = entry.payload().data();
  size_t stored_size = entry.header.compressed_size;
  std::string code(entry.header.expanded_size, '\0');
  if (entry.header.flags & fatbins::FLAG_LZ4) {
    auto expand =
        system_function<int(const char *, char *, int, int)>("liblz4.so.1", "LZ4_decompress_safe");
    CHECK(expand(stored, code.data(), stored_size, code.size()) == int(code.size()));
  } else if (entry.header.flags & fatbins::FLAG_ZSTD) {
    auto expand = system_function<size_t(void *, size_t, const void *, size_t)>("libzstd.so.1",
                                                                                "ZSTD_decompress");
    CHECK(expand(code.data(), code.size(), stored, stored_size) == code.size());
  } else {
    code = entry.payload();
  }
  return code;
}

static bool can_load(const fatbins::EntryHeader &entry) {
  int number = entry.sm_number;
  if (entry.flags & fatbins::FLAG_SUFFIX_A) {
    return number == SM_NUMBER;
  }
  bool is_own_cubin = entry.kind == fatbins::KIND_CUBIN && number / 10 == CAPABILITY_MAJOR;
  return number <= SM_NUMBER && (is_own_cubin || entry.kind == fatbins::KIND_PTX);
}

static CUresult load_fatbin(CUmodule *out, const char *fatbin) {
  for (const fatbins::Entry &entry : fatbins::entries_of(fatbin)) {
    if (can_load(entry.header)) {
      std::string code = code_of(entry);
      return CUresult(model::load_module(out, code, model::initial_variables()));
    }
  }
  return CUDA_ERROR_INVALID_IMAGE;
}

extern "C" {

// The driver and its devices.

CUresult cuInit(unsigned flags) {
  CHECK(flags == 0);
  return CUresult(model::start());
}

CUresult cuGetErrorString(CUresult, const char **text) {
  *text = model::ERROR_TEXT;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = VERSION_12_4;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = model::DEVICE_COUNT;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  // This variable names a GPU that answers no question, as one that has failed.
  const char *unreadable = std::getenv("DOUBLE_CANNOT_READ");
  if (unreadable && std::atoi(unreadable) == device) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::snprintf(name, size, "CUDA double");
  return CUDA_SUCCESS;
}

// The devices are instances of one partitioned GPU, which is all that this call knows.
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice) {
  constexpr int BYTE_OF_WHOLE_GPU = 0x11;
  std::memset(uuid, BYTE_OF_WHOLE_GPU, sizeof *uuid);
  return CUDA_SUCCESS;
}

#ifndef BEFORE_CUDA_11_4
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  constexpr int BYTE_OF_FIRST_DEVICE = 0xa0;
  std::memset(uuid, BYTE_OF_FIRST_DEVICE + device, sizeof *uuid);
  return CUDA_SUCCESS;
}
#endif

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) {
  *bytes = model::MEMORY_BYTES;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  *value = attribute_value(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&contexts[device]);
  return CUresult(model::start());
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_device = device_of(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return CUresult(model::synchronize_device()); }

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  CHECK(device_of(peer) != current_device);
  CHECK(flags == 0);
  return CUDA_SUCCESS;
}

// Memory.

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) {
  return CUresult(model::allocate(out, size, Memory::DEVICE));
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) {
  CHECK(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  return CUresult(model::allocate(out, size, Memory::PINNED));
}

CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags) {
  CHECK(flags == CU_MEM_ATTACH_GLOBAL);
  return CUresult(model::allocate(out, size, Memory::MANAGED));
}

CUresult cuMemFree(CUdeviceptr block) {
  return CUresult(model::free_device_or_managed(pointer_to(block)));
}

CUresult cuMemFreeHost(void *block) { return CUresult(model::free_pinned(block)); }

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags) {
  CHECK(flags == (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
  return CUresult(model::pin(start, size));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *out, void *start, unsigned flags) {
  CHECK(flags == 0);
  *out = reinterpret_cast<CUdeviceptr>(start);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  CHECK(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  return CUresult(model::find_owner(value, pointer_to(address)));
}

CUresult cuMemHostUnregister(void *start) { return CUresult(model::unpin(start)); }

// Streams and events.

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
  CHECK(flags == CU_STREAM_NON_BLOCKING);
  return CUresult(model::create_stream(out));
}

CUresult cuStreamDestroy(CUstream stream) { return CUresult(model::destroy_stream(stream)); }

CUresult cuStreamSynchronize(CUstream stream) {
  return CUresult(model::synchronize_stream(stream));
}

CUresult cuStreamQuery(CUstream stream) { return CUresult(model::query_stream(stream)); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  CHECK(flags == 0);
  return CUresult(model::make_stream_wait(stream, event));
}

CUresult cuEventCreate(CUevent *out, unsigned flags) {
  CHECK(flags == CU_EVENT_DISABLE_TIMING || flags == CU_EVENT_DEFAULT);
  return CUresult(model::create_event(out, flags == CU_EVENT_DEFAULT));
}

CUresult cuEventDestroy(CUevent event) { return CUresult(model::destroy_event(event)); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return CUresult(model::record_event(event, stream));
}

CUresult cuEventSynchronize(CUevent event) { return CUresult(model::synchronize_event(event)); }

CUresult cuEventQuery(CUevent event) { return CUresult(model::query_event(event)); }

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return CUresult(model::elapsed_time(milliseconds, start, end));
}

// Copies and fills.

CUresult cuMemPrefetchAsync(CUdeviceptr start, size_t size, CUdevice to, CUstream stream) {
  return CUresult(model::prefetch(pointer_to(start), size, to, stream));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  return CUresult(model::copy(pointer_to(to), current_device, from, HOST, size, stream));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  return CUresult(model::copy(to, HOST, pointer_to(from), current_device, size, stream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return CUresult(
      model::copy(pointer_to(to), current_device, pointer_to(from), current_device, size, stream));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream) {
  int to_device = device_of(to_context);
  int from_device = device_of(from_context);
  return CUresult(
      model::copy(pointer_to(to), to_device, pointer_to(from), from_device, size, stream));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return CUresult(model::fill(pointer_to(to), value, count, stream));
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return CUresult(model::fill(pointer_to(to), value, count, stream));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return CUresult(model::fill(pointer_to(to), value, count, stream));
}

// Modules and launches.

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
  if (fatbins::is_fatbin(image)) {
    return load_fatbin(out, static_cast<const char *>(image));
  }

  // PTX is read up to its NUL, so Valgrind sees if there is none.
  std::string ptx = static_cast<const char *>(image);
  if (!can_compile(ptx)) {
    return CUDA_ERROR_INVALID_IMAGE;
  }

  // Clang gives each constructor a variable that holds its address, with a name that begins so.
  size_t name_start = ptx.find("__init_array_object_");
  if (name_start == std::string::npos) {
    return CUDA_ERROR_INVALID_IMAGE;
  }
  size_t name_end = ptx.find(' ', name_start);
  std::string name = ptx.substr(name_start, name_end - name_start);

  model::Variables variables = model::initial_variables();
  variables[name] = {model::CONSTRUCTOR_ADDRESS, sizeof(void *)};
  variables["__init_array_start"] = {0, sizeof(void *)};
  variables["__init_array_end"] = {0, sizeof(void *)};
  return CUresult(model::load_module(out, ptx, variables));
}

CUresult cuModuleUnload(CUmodule module) { return CUresult(model::unload_module(module)); }

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
  // A kernel gets more shared memory than this only after cuFuncSetAttribute.
  return CUresult(model::find_function(out, module, name, model::SHARED_MEMORY_BYTES));
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  return CUresult(model::find_variable(address, size, module, name));
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  if (std::getenv("DOUBLE_HIDES_PARAMETERS")) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  const std::vector<model::Parameter> &parameters = model::function_of(function).kernel.parameters;
  if (index >= parameters.size()) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *offset = parameters[index].offset;
  *size = parameters[index].size;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  CHECK(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  *value = model::function_of(function).kernel.static_shared_bytes;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  CHECK(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  model::Function &found = model::function_of(function);
  size_t total = found.kernel.static_shared_bytes + value;
  if (total > MAX_SHARED_BYTES_ON_REQUEST) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  found.max_shared_bytes = total;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *least_groups, int *group_size, CUfunction,
                                          CUoccupancyB2DSize shared_bytes_for_size,
                                          size_t /*shared_bytes*/, int size_limit) {
  CHECK(!shared_bytes_for_size);
  CHECK(size_limit == 0);
  *least_groups = 0;
  *group_size = model::SUGGESTED_GROUP_SIZE;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, CUfunction, int group_size,
                                                     size_t /*shared_bytes*/) {
  *groups = model::groups_per_unit(group_size);
  return CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned groups_x, unsigned groups_y,
                                   unsigned groups_z, unsigned size_x, unsigned size_y,
                                   unsigned size_z, unsigned shared_bytes, CUstream stream,
                                   void **parameters) {
  model::Dimensions groups = {groups_x, groups_y, groups_z};
  model::Dimensions group_size = {size_x, size_y, size_z};
  return CUresult(
      model::launch_cooperatively(function, groups, group_size, shared_bytes, parameters, stream));
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups_x, unsigned groups_y,
                        unsigned groups_z, unsigned size_x, unsigned size_y, unsigned size_z,
                        unsigned shared_bytes, CUstream stream, void **parameters, void **extra) {
  CHECK(!parameters || !extra);
  std::string arguments = model::arguments_in(
      extra, {CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END});
  if (parameters) {
    arguments = model::arguments_at(parameters, function);
  }
  // CUDA refuses the padding at the end of a struct of arguments.
  if (arguments.size() > model::function_of(function).kernel.argument_size()) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  model::Dimensions groups = {groups_x, groups_y, groups_z};
  model::Dimensions group_size = {size_x, size_y, size_z};
  return CUresult(model::launch(function, groups, group_size, shared_bytes, arguments, stream));
}

} // extern "C"
