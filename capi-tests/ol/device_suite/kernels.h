// Finding a program's symbols, and launching its kernels.
#pragma once

#include "common.h"

// The kernel `axpy` adds `a * x` to `y`.
struct AxpyArguments {
  float *y;
  const float *x;
  int count;
  float a;
};

inline FieldSizes field_sizes(AxpyArguments) {
  return {sizeof(float *), sizeof(float *), sizeof(int), sizeof(float)};
}

CASE(a_symbol_has_one_handle_and_knows_its_kind) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t bump = find_kernel(program, "bump");
  CHECK(find_kernel(program, "bump") == bump);
  CHECK(info<ol_symbol_kind_t>(olGetSymbolInfo, bump, OL_SYMBOL_INFO_KIND) ==
        OL_SYMBOL_KIND_KERNEL);
  OK(olDestroyProgram(program));
}

CASE(only_a_programs_own_kernels_are_found) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t symbol;
  FAILS(NOT_FOUND, olGetSymbol(program, "absent", OL_SYMBOL_KIND_KERNEL, &symbol));
  // A variable.
  FAILS(NOT_FOUND, olGetSymbol(program, "counter", OL_SYMBOL_KIND_KERNEL, &symbol));
  // A function of the C library, which the host's loader would find.
  FAILS(NOT_FOUND, olGetSymbol(program, "puts", OL_SYMBOL_KIND_KERNEL, &symbol));
  FAILS(INVALID_ENUMERATION, olGetSymbol(program, "bump", OL_SYMBOL_KIND_LAST, &symbol));
  OK(olDestroyProgram(program));
}

// HIP aborts if it is asked for the first or the second.
CASE_IF(is_gpu, other_exported_symbols_are_neither_kernels_nor_variables) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t symbol;
  for (const char *name : {"device_function", "bump.kd", ""}) {
    FAILS(NOT_FOUND, olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &symbol));
    FAILS(NOT_FOUND, olGetSymbol(program, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
  }
  FAILS(NOT_FOUND, olGetSymbol(program, "bump", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
  OK(olDestroyProgram(program));
}

CASE(a_symbol_of_the_wrong_kind_is_refused) {
  Queue queue;
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t kernel = find_kernel(program, "bump");
  ol_symbol_handle_t variable = find_variable(program, "counter");
  size_t size;
  FAILS(SYMBOL_KIND, olCalculateOptimalOccupancy(device, variable, /*SharedMemory=*/0, &size));
  FAILS(SYMBOL_KIND, olGetSymbolInfoSize(kernel, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, &size));
  FAILS(SYMBOL_KIND, launch_without_arguments(queue, variable));
  OK(olDestroyProgram(program));
}

CASE(each_load_of_an_image_has_its_own_variables) {
  ol_program_handle_t bumped = load_program();
  ol_program_handle_t twin = load_program();
  OK(launch_without_arguments(NO_QUEUE, find_kernel(bumped, "bump")));
  CHECK(download_one(address_of<int>(bumped, "counter")) == INITIAL_COUNTER + 1);
  CHECK(download_one(address_of<int>(twin, "counter")) == INITIAL_COUNTER);
  OK(olDestroyProgram(twin));
  OK(olDestroyProgram(bumped));
}

CASE_IF(is_gpu, a_variable_is_filled_by_its_own_device) {
  constexpr int VALUE = 0x01020304;
  Queue on_host(host);
  Queue on_first_gpu(devices_of(backend).front());
  ol_program_handle_t program = load_program();
  int *counter = address_of<int>(program, "counter");
  int value = VALUE;
  for (ol_queue_handle_t queue : {NO_QUEUE, on_host.handle, on_first_gpu.handle}) {
    value++;
    OK(olMemFill(queue, counter, sizeof value, &value, sizeof value));
    if (queue) {
      OK(olSyncQueue(queue));
    }
    CHECK(download_one(counter) == value);
  }
  FAILS(INVALID_SIZE, olMemFill(NO_QUEUE, counter, sizeof value, &value, 2 * sizeof value));
  OK(olDestroyProgram(program));
}

// On AMD's GPUs, constructors are left to HIP.
CASE_IF(is_not_amd, loading_a_program_runs_its_constructors) {
  ol_program_handle_t program = load_program();
  CHECK(download_one(address_of<int>(program, "constructed")) == 1);
  OK(olDestroyProgram(program));
}

CASE(a_kernel_runs_over_a_grid_with_its_arguments) {
  // The grid has a few more items than there are numbers.
  constexpr int COUNT = 1000;
  constexpr uint32_t GROUPS = 16;
  constexpr uint32_t GROUP_SIZE = 64;
  constexpr float FACTOR = 2;

  Queue queue;
  ol_program_handle_t program = load_program();
  const std::vector<float> ones(COUNT, 1);
  float *x = allocate<float>(COUNT);
  float *y = allocate<float>(COUNT);
  OK(olMemcpy(queue, x, device, ones.data(), host, COUNT * sizeof(float)));
  OK(olMemcpy(queue, y, device, ones.data(), host, COUNT * sizeof(float)));

  AxpyArguments arguments = {y, x, COUNT, FACTOR};
  launch(queue, find_kernel(program, "axpy"), arguments, line_of(GROUPS, GROUP_SIZE));
  OK(olSyncQueue(queue));
  CHECK(download(y, COUNT) == std::vector<float>(COUNT, 1 + FACTOR));

  OK(olMemFree(x));
  OK(olMemFree(y));
  OK(olDestroyProgram(program));
}

// The kernel `mirror` reverses its items' numbers by way of shared memory.
CASE(a_kernel_gets_the_shared_memory_that_it_asks_for) {
  constexpr int GROUP_SIZE = 64;
  // More than the 48 KiB that CUDA allows unless it is told otherwise.
  constexpr size_t SHARED_BYTES = 60 * 1024;

  Queue queue;
  ol_program_handle_t program = load_program();
  int *numbers = allocate<int>(GROUP_SIZE);
  launch(queue, find_kernel(program, "mirror"), numbers, line_of(1, GROUP_SIZE, SHARED_BYTES));
  OK(olSyncQueue(queue));

  std::vector<int> mirrored = download(numbers, GROUP_SIZE);
  for (int item = 0; item < GROUP_SIZE; item++) {
    CHECK(mirrored[item] == GROUP_SIZE - 1 - item);
  }
  OK(olMemFree(numbers));
  OK(olDestroyProgram(program));
}

CASE(a_group_size_is_suggested_for_a_kernel) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t axpy = find_kernel(program, "axpy");
  size_t group_size = 0;
  OK(olCalculateOptimalOccupancy(device, axpy, /*SharedMemory=*/0, &group_size));
  CHECK(group_size > 0);
  OK(olDestroyProgram(program));
}

CASE(a_launch_with_no_groups_is_refused) {
  Queue queue;
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t axpy = find_kernel(program, "axpy");
  AxpyArguments arguments = {};
  ol_kernel_launch_size_args_t no_groups = line_of(0, 1);
  FAILS(INVALID_VALUE, try_to_launch(queue, axpy, arguments, no_groups));
  OK(olDestroyProgram(program));
}

// A driver would read past them.
CASE_IF(is_gpu, too_few_arguments_are_refused) {
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t store = find_kernel(program, "store");
  int *only_the_first = nullptr;
  FAILS(INVALID_ARGUMENT, try_to_launch(NO_QUEUE, store, only_the_first));
  FAILS(INVALID_ARGUMENT, launch_without_arguments(NO_QUEUE, store));
  OK(olDestroyProgram(program));
}

// C++ gives an empty struct one byte, which the drivers would refuse. A list has no such excuse.
CASE_IF(is_gpu, a_kernel_without_parameters_takes_a_struct_but_no_list) {
  ol_program_handle_t program = load_program();
  char empty = 0;
  ol_result_t result = launch_fields(NO_QUEUE, device, find_kernel(program, "bump"), &empty,
                                     sizeof empty, {sizeof empty}, line_of(1, 1));
  if (IS_LLVM_23) {
    FAILS(INVALID_ARGUMENT, result);
  } else {
    OK(result);
    CHECK(download_one(address_of<int>(program, "counter")) == INITIAL_COUNTER + 1);
  }
  OK(olDestroyProgram(program));
}

// The symbol is of the wrong kind too, but the queue is checked first.
CASE_IF(is_gpu, a_launch_on_another_devices_queue_is_refused) {
  Queue on_host(host);
  ol_program_handle_t program = load_program();
  FAILS(INVALID_DEVICE, launch_without_arguments(on_host, find_variable(program, "counter")));
  OK(olDestroyProgram(program));
}

CASE(a_launch_that_the_device_has_outlasts_its_program) {
  constexpr short VALUE = 7;
  Queue queue;
  ol_program_handle_t program = load_program();
  int *stored = allocate<int>(1);

  launch(queue, find_kernel(program, "store"), StoreArguments{stored, VALUE});
  OK(olDestroyProgram(program));
  OK(olSyncQueue(queue));
  CHECK(download_one(stored) == VALUE);
  OK(olMemFree(stored));
}

CASE(work_that_is_held_back_outlasts_its_program) {
  // Negative, so that its sign has to be extended.
  constexpr short VALUE = -8;
  Queue queue;
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t bump = find_kernel(program, "bump");
  OK(launch_without_arguments(NO_QUEUE, bump));
  int *stored = allocate<int>(2);
  int *copied = stored + 1;

  Gate gate(queue);
  launch(queue, find_kernel(program, "store"), StoreArguments{stored, VALUE});
  OK(olMemcpy(queue, copied, device, address_of<int>(program, "counter"), device, sizeof(int)));
  OK(olDestroyProgram(program));
  FAILS(INVALID_ARGUMENT, launch_without_arguments(queue, bump));

  gate.open();
  OK(olSyncQueue(queue));
  CHECK(download_one(stored) == VALUE);
  CHECK(download_one(copied) == INITIAL_COUNTER + 1);
  OK(olMemFree(stored));
}
