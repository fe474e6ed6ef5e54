// A test double of CUDA's runtime, with just the calls that prune/mirror.cu makes. It launches
// through the ol* API, and so on the driver's double.
#include <map>

#include "../fatbins.h"
#include "../ol/device_suite/common.h"

namespace {

constexpr int SUCCESS = 0;

struct Dimensions {
  unsigned x;
  unsigned y;
  unsigned z;
};

struct Kernel {
  const fatbins::Wrapper *wrapper;
  std::string name;
};

// By the address of the host function that stands for it.
std::map<const void *, Kernel> kernels;

Dimensions pushed_groups;
Dimensions pushed_group_size;

} // namespace

extern "C" {

// A fatbin's handle is its wrapper.
const void *__cudaRegisterFatBinary(const fatbins::Wrapper *wrapper) {
  CHECK(fatbins::is_fatbin(wrapper->fatbin));
  return wrapper;
}

void __cudaRegisterFunction(const fatbins::Wrapper *wrapper, const void *host_function,
                            const char *name) {
  kernels[host_function] = {wrapper, name};
}

void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}
void __cudaInitModule() {}

int cudaMallocManaged(void **memory, size_t size) {
  backend = OL_PLATFORM_BACKEND_CUDA;
  start_library();
  *memory = allocate<char>(size, OL_ALLOC_TYPE_MANAGED);
  return SUCCESS;
}

int __cudaPushCallConfiguration(Dimensions groups, Dimensions group_size) {
  pushed_groups = groups;
  pushed_group_size = group_size;
  return SUCCESS;
}

int __cudaPopCallConfiguration(Dimensions *groups, Dimensions *group_size) {
  *groups = pushed_groups;
  *group_size = pushed_group_size;
  return SUCCESS;
}

int __cudaGetKernel(const Kernel **kernel, const void *host_function) {
  *kernel = &kernels.at(host_function);
  return SUCCESS;
}

// The kernel must take one pointer. It has finished when this returns.
int __cudaLaunchKernel(const Kernel *kernel, Dimensions groups, Dimensions group_size,
                       void ***arguments) {
  ol_program_handle_t program = load_program(std::string(fatbins::whole(kernel->wrapper->fatbin)));
  ol_symbol_handle_t symbol = find_kernel(program, kernel->name.c_str());
  launch(NO_QUEUE, symbol, *arguments[0], line_of(groups.x, group_size.x));
  return SUCCESS;
}

int cudaGetLastError() { return SUCCESS; }
int cudaDeviceSynchronize() { return SUCCESS; }
}
