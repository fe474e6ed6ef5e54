// How large a GPU kernel's groups may be, and how much shared memory they may have.
#pragma once

#include "common.h"

// The launch bounds of the kernel `bounded`.
constexpr uint32_t BOUNDED_GROUP_SIZE = 100;
// What the kernel `tiled` declares.
constexpr size_t STATIC_SHARED_BYTES = 32 * 1024;

inline bool is_amd() { return backend == OL_PLATFORM_BACKEND_AMDGPU; }

static ol_result_t launch_group(ol_symbol_handle_t kernel, uint32_t items, size_t shared_bytes) {
  ol_kernel_launch_size_args_t size = line_of(1, items, shared_bytes);
  return launch_without_arguments(NO_QUEUE, kernel, size);
}

CASE_IF(is_amd, the_suggested_group_size_is_within_the_launch_bounds) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t bounded = find_kernel(program, "bounded");
  size_t group_size = 0;
  OK(olCalculateOptimalOccupancy(device, bounded, /*SharedMemory=*/0, &group_size));
  CHECK(group_size <= BOUNDED_GROUP_SIZE);
  OK(launch_group(bounded, group_size, 0));
  OK(olDestroyProgram(program));
}

CASE_IF(is_amd, a_group_beyond_the_launch_bounds_is_refused) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t bounded = find_kernel(program, "bounded");
  OK(launch_group(bounded, BOUNDED_GROUP_SIZE, 0));
  FAILS(INVALID_VALUE, launch_group(bounded, BOUNDED_GROUP_SIZE + 1, 0));
  OK(olDestroyProgram(program));
}

// Neither part is more than the 48 KiB that CUDA allows unless it is told otherwise.
CASE_IF(is_gpu, static_and_dynamic_shared_memory_are_asked_for_together) {
  constexpr size_t DYNAMIC_BYTES = 24 * 1024;
  ol_program_handle_t program = load_program();
  OK(launch_group(find_kernel(program, "tiled"), 1, DYNAMIC_BYTES));
  OK(olDestroyProgram(program));
}

// An NVIDIA GPU has more shared memory than it reports, for kernels that ask.
CASE_IF(is_amd, static_shared_memory_leaves_less_for_a_launch) {
  size_t total = info<uint64_t>(olGetDeviceInfo, device, OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE);
  size_t left = total - STATIC_SHARED_BYTES;
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t tiled = find_kernel(program, "tiled");
  OK(launch_group(tiled, 1, left));
  FAILS(INVALID_VALUE, launch_group(tiled, 1, left + 1));

  size_t group_size;
  OK(olCalculateOptimalOccupancy(device, tiled, left, &group_size));
  FAILS(OUT_OF_RESOURCES, olCalculateOptimalOccupancy(device, tiled, left + 1, &group_size));
  OK(olDestroyProgram(program));
}
