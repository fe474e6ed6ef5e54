// The order of work: queues, events and host functions.
#pragma once

#include <thread>

#include "common.h"

static bool is_complete(ol_event_handle_t event) {
  return info<bool>(olGetEventInfo, event, OL_EVENT_INFO_IS_COMPLETE);
}

static bool is_empty(ol_queue_handle_t queue) {
  return info<bool>(olGetQueueInfo, queue, OL_QUEUE_INFO_EMPTY);
}

static void wait_for(ol_queue_handle_t queue, ol_event_handle_t event) {
  OK(olWaitEvents(queue, &event, 1));
}

CASE(an_event_covers_only_the_work_before_it) {
  Queue queue;
  ol_event_handle_t before = record_event(queue);
  Gate gate(queue);
  ol_event_handle_t after = record_event(queue);

  OK(olSyncEvent(before));
  CHECK(is_complete(before));
  CHECK(!is_complete(after));
  CHECK(!is_empty(queue));

  gate.open();
  OK(olSyncQueue(queue));
  CHECK(is_complete(after));
  OK(olDestroyEvent(before));
  OK(olDestroyEvent(after));
}

CASE(a_refused_or_empty_wait_holds_nothing_back) {
  Queue held_back;
  Queue free_to_run;
  Gate gate(held_back);
  ol_event_handle_t pending = record_event(held_back);

  ol_event_handle_t with_null[] = {pending, nullptr};
  FAILS(INVALID_NULL_HANDLE, olWaitEvents(free_to_run, with_null, std::size(with_null)));
  OK(olWaitEvents(free_to_run, with_null, /*NumEvents=*/0));
  OK(olSyncQueue(free_to_run));

  gate.open();
  OK(olDestroyEvent(pending));
}

CASE(a_queue_can_wait_for_its_own_event) {
  Queue queue;
  Gate gate(queue);
  ol_event_handle_t own = record_event(queue);
  wait_for(queue, own);
  gate.open();
  OK(olSyncQueue(queue));
  OK(olDestroyEvent(own));
}

// One byte passes through three queues, of which the first is held back until the end.
CASE(a_chain_of_waits_outlasts_its_destroyed_queues_and_events) {
  constexpr char VALUE = 'a';
  char *filled = allocate<char>(2);
  char *copied = filled + 1;
  char received = 0;

  ol_queue_handle_t leader;
  OK(olCreateQueue(device, &leader));
  Gate gate(leader);
  fill_bytes(leader, filled, VALUE, 1);
  ol_event_handle_t fill_done = record_event(leader);

  Queue follower;
  wait_for(follower, fill_done);
  OK(olMemcpy(follower, copied, device, filled, device, 1));
  ol_event_handle_t copy_done = record_event(follower);

  Queue on_host(host);
  wait_for(on_host, copy_done);
  OK(olMemcpy(on_host, &received, host, copied, device, 1));

  OK(olDestroyEvent(copy_done));
  OK(olDestroyQueue(leader));
  CHECK(info<ol_queue_handle_t>(olGetEventInfo, fill_done, OL_EVENT_INFO_QUEUE) == leader);

  gate.open();
  OK(olSyncQueue(on_host));
  CHECK(received == VALUE);
  CHECK(is_complete(fill_done));
  OK(olSyncQueue(follower));
  CHECK(is_empty(follower));

  OK(olDestroyEvent(fill_done));
  OK(olMemFree(filled));
}

// With no gate in the way, a GPU's queues wait for each other in the driver.
CASE(a_queue_waits_for_one_that_is_running) {
  constexpr char VALUE = 'b';
  char *filled = allocate<char>(1);
  char received = 0;

  // Its gate has come and gone, so its work goes straight to the driver again.
  Queue leader;
  Gate gate(leader);
  gate.open();
  OK(olSyncQueue(leader));
  fill_bytes(leader, filled, VALUE, 1);
  ol_event_handle_t fill_done = record_event(leader);

  Queue follower;
  wait_for(follower, fill_done);
  OK(olMemcpy(follower, &received, host, filled, device, 1));
  OK(olSyncQueue(follower));
  CHECK(received == VALUE);

  OK(olDestroyEvent(fill_done));
  OK(olMemFree(filled));
}

CASE(a_host_function_runs_on_another_thread_and_may_call_the_api) {
  static std::thread::id function_thread;
  auto ask_about_own_queue = [](void *argument) {
    function_thread = std::this_thread::get_id();
    auto own = static_cast<ol_queue_handle_t>(argument);
    CHECK(info<ol_device_handle_t>(olGetQueueInfo, own, OL_QUEUE_INFO_DEVICE) == device);
    CHECK(!is_empty(own));
    // It would be waiting for itself.
    FAILS(UNSUPPORTED, olSyncQueue(own));
  };

  Queue queue;
  OK(olLaunchHostFunction(queue, ask_about_own_queue, queue.handle));
  OK(olSyncQueue(queue));
  CHECK(function_thread != std::thread::id());
  CHECK(function_thread != std::this_thread::get_id());
}
