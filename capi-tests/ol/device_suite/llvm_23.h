// What LLVM 23 adds to the API. ../queries_23.cpp covers the checking of its arguments.
#pragma once

#include "common.h"
#include "memory.h"

// Passes each value from a place of its own, which ends with the call.
template <typename... Values>
static ol_result_t launch_values(ol_queue_handle_t queue, ol_symbol_handle_t kernel,
                                 ol_kernel_launch_size_args_t size, bool is_cooperative,
                                 Values... values) {
  void *pointers[] = {&values...};
  size_t sizes[] = {sizeof values...};
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &is_cooperative}, OL_KERNEL_LAUNCH_PROP_END};
  return olLaunchKernel(queue, device, kernel, &size, properties, sizeof...(values), pointers,
                        sizes);
}

constexpr bool COOPERATIVE = true;
constexpr bool INDEPENDENT = false;

static ol_event_handle_t record_timed_event(ol_queue_handle_t queue) {
  ol_event_handle_t event;
  OK(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
  return event;
}

static bool is_done(ol_queue_handle_t queue) {
  bool answer;
  OK(olQueryQueue(queue, &answer));
  return answer;
}

CASE(a_queue_says_whether_its_work_is_done) {
  Queue queue;
  Gate gate(queue);
  CHECK(!is_done(queue));
  OK(olQueryQueue(queue, nullptr));
  gate.open();
  OK(olSyncQueue(queue));
  CHECK(is_done(queue));
}

CASE(timed_events_give_the_time_between_them) {
  Queue queue;
  char *block = allocate<char>(PAGE);
  ol_event_handle_t start = record_timed_event(queue);
  Gate gate(queue);
  fill_bytes(queue, block, 1, PAGE);
  ol_event_handle_t end = record_timed_event(queue);
  gate.open();

  // The call itself waits for the events.
  float forward, backward;
  OK(olGetEventElapsedTime(start, end, &forward));
  OK(olGetEventElapsedTime(end, start, &backward));
  CHECK(forward > 0);
  CHECK(backward < 0);

  FAILS(INVALID_ARGUMENT, olGetEventElapsedTime(start, record_event(queue), &forward));
  if (is_gpu()) {
    Queue on_host(host);
    FAILS(INVALID_DEVICE, olGetEventElapsedTime(start, record_timed_event(on_host), &forward));
  }
  OK(olMemFree(block));
}

CASE(an_allocation_has_the_alignment_that_it_asks_for) {
  for (ol_alloc_type_t type : ALLOCATION_TYPES) {
    for (size_t alignment : {1, 128, 4096, 1 << 21}) {
      void *block;
      OK(olMemAllocAligned(device, type, ODD_SIZE, alignment, &block));
      CHECK(uintptr_t(block) % alignment == 0);
      CHECK(info<void *>(olGetMemInfo, block, OL_MEM_INFO_BASE) == block);
      CHECK(info<size_t>(olGetMemInfo, block, OL_MEM_INFO_SIZE) == ODD_SIZE);
      char *bytes = static_cast<char *>(block);
      fill_bytes(NO_QUEUE, bytes, 'a', ODD_SIZE);
      CHECK(download_one(bytes + ODD_SIZE - 1) == 'a');
      OK(olMemFree(block));
    }
  }
  void *block;
  FAILS(OUT_OF_RESOURCES,
        olMemAllocAligned(device, OL_ALLOC_TYPE_DEVICE, SIZE_MAX / 2, SIZE_MAX / 2 + 1, &block));
}

CASE(a_prefetch_takes_any_range_and_changes_nothing) {
  Queue queue;
  char *managed = allocate<char>(PAGE, OL_ALLOC_TYPE_MANAGED);
  char *on_device = allocate<char>(PAGE);
  std::memset(managed, 'm', PAGE);
  const void *starts[] = {managed, managed + 1, managed, on_device, first_page, nullptr};
  size_t sizes[] = {PAGE, SIZE_MAX, 0, PAGE, PAGE, 1};
  for (auto flag : {OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE, OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST}) {
    OK(olMemPrefetch(queue, std::size(sizes), starts, sizes, flag));
  }
  OK(olSyncQueue(queue));
  CHECK(std::string(managed, PAGE) == std::string(PAGE, 'm'));
  OK(olMemFree(on_device));
  OK(olMemFree(managed));
}

// A driver refuses to pin twice, to unpin what it has not pinned, and to fill pageable memory.
CASE(flags_say_whether_pages_are_pinned_and_unpinned) {
  constexpr ol_memory_register_flags_t NO_FLAGS = 0;
  Queue queue;
  void *seen;
  OK(olMemRegister(device, second_page, PAGE, NO_FLAGS, &seen));
  OK(unregister(device, second_page));

  // The second user pins the first one's range, and neither unpins it.
  OK(olMemRegister(device, second_page, PAGE, NO_FLAGS, &seen));
  char *mapped = register_range(second_page, SMALL_RANGE);
  OK(olMemUnregister(device, second_page, NO_FLAGS));
  OK(olMemUnregister(device, second_page, NO_FLAGS));
  FAILS(INVALID_ARGUMENT, unregister(device, second_page));
  fill_bytes(queue, mapped, 'p', PAGE);
  OK(olSyncQueue(queue));
  CHECK(second_page[PAGE - 1] == 'p');

  // A pin that was left is taken over, or gives way to a wider one.
  register_range(second_page, PAGE);
  OK(olMemUnregister(device, second_page, NO_FLAGS));
  register_range(first_page, 2 * PAGE);
  OK(unregister(device, first_page));
}

CASE(a_cooperative_launch_may_have_as_many_groups_as_fit) {
  constexpr uint32_t GROUP_SIZE = 64;
  constexpr float FACTOR = 3;
  Queue queue;
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t axpy = find_kernel(program, "axpy");
  ol_kernel_launch_size_args_t size = line_of(0, GROUP_SIZE);
  uint32_t most;
  FAILS(SYMBOL_KIND, olGetKernelMaxCooperativeGroupCount(device, find_variable(program, "counter"),
                                                         &size, &most));
  ol_result_t result = olGetKernelMaxCooperativeGroupCount(device, axpy, &size, &most);
  if (!info<bool>(olGetDeviceInfo, device, OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT)) {
    // Every NVIDIA GPU since sm_60 has it, and so does the host.
    CHECK(backend == OL_PLATFORM_BACKEND_AMDGPU);
    FAILS(UNSUPPORTED, result);
    return;
  }
  OK(result);

  int count = most * GROUP_SIZE;
  float *y = allocate<float>(count);
  const float one = 1;
  OK(olMemFill(queue, y, sizeof one, &one, count * sizeof one));
  FAILS(OUT_OF_RESOURCES, launch_values(queue, axpy, line_of(most + 1, GROUP_SIZE), COOPERATIVE, y,
                                        y, count, FACTOR));
  OK(launch_values(queue, axpy, line_of(most, GROUP_SIZE), COOPERATIVE, y, y, count, FACTOR));
  OK(olSyncQueue(queue));
  CHECK(download(y, count) == std::vector<float>(count, 1 + FACTOR));
  OK(olMemFree(y));
  OK(olDestroyProgram(program));
}

CASE_IF(is_host, cooperative_groups_can_wait_for_each_other) {
  ol_symbol_handle_t meet = find_kernel(load_program(), "meet");
  ol_kernel_launch_size_args_t size = line_of(1, 1);
  uint32_t most;
  OK(olGetKernelMaxCooperativeGroupCount(device, meet, &size, &most));
  uint32_t arrived = 0;
  OK(launch_values(NO_QUEUE, meet, line_of(most, 1), COOPERATIVE, &arrived));
  CHECK(arrived == most);
}

CASE_IF(is_host, a_grid_kernel_gets_its_arguments_as_a_struct) {
  struct Point {
    float x, y, z;
  };
  Queue queue;
  ol_symbol_handle_t mixed = find_kernel(load_program(), "mixed");
  double sum = 0;
  OK(launch_values(queue, mixed, line_of(1, 1), INDEPENDENT, char(1), &sum, short(20),
                   Point{300, 0, 4000}, char(5)));
  OK(olSyncQueue(queue));
  CHECK(sum == 4326);
}

CASE(an_argument_of_the_wrong_size_is_refused) {
  ol_symbol_handle_t store = find_kernel(load_program(), "store");
  int *to = nullptr;
  if (is_host()) {
    // It would not fit in a word.
    FAILS(INVALID_ARGUMENT,
          launch_values(NO_QUEUE, store, line_of(1, 1), INDEPENDENT, to, StoreArguments{}));
  } else {
    FAILS(INVALID_ARGUMENT,
          launch_values(NO_QUEUE, store, line_of(1, 1), INDEPENDENT, to, char(1)));
  }
}

CASE(only_the_chosen_platforms_and_the_host_are_listed) {
  OK(olShutDown());
  ol_platform_backend_t only_host = OL_PLATFORM_BACKEND_HOST;
  ol_init_args_t choice = {sizeof choice, 1, &only_host};
  OK(olInit(&choice));
  CHECK(devices_of(OL_PLATFORM_BACKEND_CUDA).empty());
  CHECK(devices_of(OL_PLATFORM_BACKEND_AMDGPU).empty());

  // A later user adds its own.
  choice.Platforms = &backend;
  OK(olInit(&choice));
  CHECK(!devices_of(backend).empty());
  CHECK(devices_of(OL_PLATFORM_BACKEND_HOST).size() == 1);
  OK(olShutDown());
}
