// Uses kernels.hip on every GPU, and prints all that HIP learnt through COMGR.
//
//   report            uses the code that is linked into the program
//   report MODULE...  loads each file as a module instead
#include "client.h"

#include <vector>

constexpr size_t VALUE_COUNT = 1 << 16;

static void report_device(int gpu) {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, gpu));
  std::printf("gpu %d: %s\n", gpu, properties.gcnArchName);
  std::printf("regsPerBlock: %d\n", properties.regsPerBlock);
  std::printf("sharedMemPerBlock: %zu\n", properties.sharedMemPerBlock);
  std::printf("warpSize: %d\n", properties.warpSize);
}

// A fill and a copy, which need the kernels that HIP compiles as it starts.
static void report_transfers(float *values) {
  constexpr int PATTERN = 0x5a;
  std::vector<unsigned char> bytes(VALUE_COUNT * sizeof(float));
  HIP(hipMemset(values, PATTERN, bytes.size()));
  HIP(hipMemcpy(bytes.data(), values, bytes.size(), hipMemcpyDeviceToHost));
  bool intact = bytes == std::vector<unsigned char>(bytes.size(), PATTERN);
  std::printf("filled: %s\n", intact ? "yes" : "no");
}

static void report_variables(void *target, void *target_address) {
  char name[32];
  HIP(hipMemcpy(name, target, sizeof name, hipMemcpyDeviceToHost));
  std::printf("code: %s\n", name);

  void *address;
  HIP(hipMemcpy(&address, target_address, sizeof address, hipMemcpyDeviceToHost));
  std::printf("relocated: %s\n", address == target ? "yes" : "no");
}

static void report_linked_code(float *values) {
  launch_probe(values);

  void *target;
  void *target_address;
  HIP(hipGetSymbolAddress(&target, target_handle()));
  HIP(hipGetSymbolAddress(&target_address, target_address_handle()));
  report_variables(target, target_address);

  hipFuncAttributes attributes;
  HIP(hipFuncGetAttributes(&attributes, probe_handle()));
  std::printf("registers: %d\n", attributes.numRegs);
  std::printf("maxThreadsPerBlock: %d\n", attributes.maxThreadsPerBlock);

  int groups;
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, probe_handle(), PROBE_GROUP_SIZE, 0));
  std::printf("occupancy: %d\n", groups);
}

static void report_module(const char *path, float *values) {
  hipModule_t module;
  hipFunction_t probe;
  HIP(hipModuleLoad(&module, path));
  HIP(hipModuleGetFunction(&probe, module, "probe"));

  void *arguments[] = {&values};
  HIP(hipModuleLaunchKernel(probe, PROBE_GROUPS, 1, 1, PROBE_GROUP_SIZE, 1, 1, 0, nullptr,
                            arguments, nullptr));
  HIP(hipDeviceSynchronize());

  void *target;
  void *target_address;
  size_t size;
  HIP(hipModuleGetGlobal(&target, &size, module, "target"));
  HIP(hipModuleGetGlobal(&target_address, &size, module, "target_address"));
  report_variables(target, target_address);

  int groups;
  HIP(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&groups, probe, PROBE_GROUP_SIZE, 0));
  std::printf("occupancy: %d\n", groups);
  HIP(hipModuleUnload(module));
}

int main(int argc, char **argv) {
  int gpu_count;
  HIP(hipGetDeviceCount(&gpu_count));
  for (int gpu = 0; gpu < gpu_count; gpu++) {
    HIP(hipSetDevice(gpu));
    report_device(gpu);

    float *values;
    HIP(hipMalloc(&values, VALUE_COUNT * sizeof(float)));
    report_transfers(values);
    if (argc == 1)
      report_linked_code(values);
    for (int index = 1; index < argc; index++)
      report_module(argv[index], values);
    HIP(hipFree(values));
  }
}
