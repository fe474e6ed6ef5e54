// Handles that are no good, and what a shutdown does to those that were.
#pragma once

#include <thread>

#include "common.h"

// Offers `handle` as each type of handle in turn.
static void check_refused_as_every_type(void *handle) {
  auto as_platform = static_cast<ol_platform_handle_t>(handle);
  auto as_device = static_cast<ol_device_handle_t>(handle);
  auto as_symbol = static_cast<ol_symbol_handle_t>(handle);
  size_t size;
  FAILS(INVALID_PLATFORM, olGetPlatformInfoSize(as_platform, OL_PLATFORM_INFO_NAME, &size));
  FAILS(INVALID_DEVICE, olGetDeviceInfoSize(as_device, OL_DEVICE_INFO_NAME, &size));
  FAILS(INVALID_ARGUMENT, olGetSymbolInfoSize(as_symbol, OL_SYMBOL_INFO_KIND, &size));
  FAILS(INVALID_QUEUE, olSyncQueue(static_cast<ol_queue_handle_t>(handle)));
  FAILS(INVALID_EVENT, olDestroyEvent(static_cast<ol_event_handle_t>(handle)));
  FAILS(INVALID_ARGUMENT, olDestroyProgram(static_cast<ol_program_handle_t>(handle)));
}

// A queue that is left for the shutdown to destroy.
static ol_queue_handle_t create_queue() {
  ol_queue_handle_t queue;
  OK(olCreateQueue(device, &queue));
  return queue;
}

CASE(a_destroyed_handle_is_refused) {
  ol_queue_handle_t destroyed = create_queue();
  OK(olDestroyQueue(destroyed));
  // This one may take its place in the library's table.
  Queue successor;
  check_refused_as_every_type(destroyed);
}

CASE(a_made_up_handle_is_refused) {
  int on_the_stack = 0;
  check_refused_as_every_type(&on_the_stack);
  check_refused_as_every_type(reinterpret_cast<void *>(1));
}

CASE(a_handle_of_another_type_is_refused) {
  Queue queue;
  ol_event_handle_t event = record_event(queue);
  ol_queue_handle_t created;
  FAILS(INVALID_QUEUE, olSyncQueue(reinterpret_cast<ol_queue_handle_t>(event)));
  FAILS(INVALID_DEVICE,
        olCreateQueue(reinterpret_cast<ol_device_handle_t>(queue.handle), &created));
  OK(olDestroyEvent(event));
}

CASE(the_last_shutdown_waits_for_work_that_still_calls_the_api) {
  static bool found_devices;
  auto query_late = [](void *) {
    // Long enough, most of the time, for the shutdown to have begun.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    found_devices = !devices_of(backend).empty();
  };

  ol_queue_handle_t queue = create_queue();
  char *block = allocate<char>(1);
  OK(olLaunchHostFunction(queue, query_late, nullptr));
  // The shutdown must not free the block before this has run.
  fill_bytes(queue, block, 0, 1);
  OK(olShutDown());
  CHECK(found_devices);
  start_library();
}

CASE(nothing_from_before_a_restart_is_accepted) {
  ol_queue_handle_t queue = create_queue();
  ol_event_handle_t event = record_event(queue);
  ol_program_handle_t program = load_program();
  ol_symbol_handle_t kernel = find_kernel(program, "bump");
  void *old_handles[] = {platform_of(device), device, queue, event, program, kernel};
  char *old_block = allocate<char>(1);

  OK(olShutDown());
  start_library();
  for (void *handle : old_handles) {
    check_refused_as_every_type(handle);
  }
  FAILS(INVALID_ARGUMENT, olMemFree(old_block));
}
