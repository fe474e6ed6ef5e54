// What happens in place of running a kernel: a line in the log, and for the few
// kernels that have one, a CPU version.
#include "simulator.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

constexpr uint64_t FNV_OFFSET_BASIS = 14695981039346656037u;
constexpr uint64_t FNV_PRIME = 1099511628211u;

// FNV-1a of the kernel's instructions, as they lie in device memory.
static uint64_t hash_code(const struct kernel *kernel) {
  uint64_t hash = FNV_OFFSET_BASIS;
  for (size_t index = 0; index < kernel->code_size; index++) {
    hash ^= kernel->code[index];
    hash *= FNV_PRIME;
  }
  return hash;
}

// The file is closed after each line, so that it is complete even after a
// crash.
static void log_dispatch(unsigned gpu, const struct kernel *kernel, const dispatch_packet *packet) {
  const char *path = getenv("SIMULATOR_DISPATCHES");
  if (!path)
    return;
  FILE *log = fopen(path, "a");
  if (!log) {
    perror(path);
    abort();
  }
  fprintf(log, "%s gpu=%u", kernel->name, gpu);
  fprintf(log, " code=%016" PRIx64, hash_code(kernel));
  fprintf(log, " grid=%ux%ux%u", packet->grid_size_x, packet->grid_size_y, packet->grid_size_z);
  fprintf(log, " group=%ux%ux%u", packet->workgroup_size_x, packet->workgroup_size_y,
          packet->workgroup_size_z);
  fprintf(log, " lds=%u", packet->group_segment_size);
  fprintf(log, " scratch=%u\n", packet->private_segment_size);
  fclose(log);
}

void dispatch(unsigned gpu, const dispatch_packet *packet) {
  struct kernel kernel;
  if (!find_kernel(packet->kernel_object, &kernel)) {
    // Only ROCr's built-in kernels come from no code object.
    run_rocr_kernel(packet);
    return;
  }
  log_dispatch(gpu, &kernel, packet);
  if (is_rocm_5)
    run_hip_5_kernel(&kernel, packet);
  else
    run_hip_kernel(&kernel, packet);
  run_suite_kernel(&kernel, packet);
}
