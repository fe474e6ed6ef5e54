// Using one device from many threads at once.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "common.h"

static std::atomic<int> host_function_calls;

static void count_call(void *) { host_function_calls++; }

// Stores `value` by a queue of its own, but waits for that only through the shared queue.
static void store_through_shared_queue(ol_program_handle_t program, ol_queue_handle_t shared,
                                       short value) {
  OK(initialize());
  Queue own;
  int *cell = allocate<int>(1);
  launch(own, find_kernel(program, "store"), StoreArguments{cell, value});

  ol_event_handle_t stored = record_event(own);
  OK(olWaitEvents(shared, &stored, 1));
  OK(olDestroyEvent(stored));
  OK(olLaunchHostFunction(shared, count_call, nullptr));
  OK(olSyncQueue(shared));
  CHECK(download_one(cell) == value);

  OK(olMemFree(cell));
  OK(olShutDown());
}

CASE(threads_share_a_program_and_a_queue) {
  constexpr int THREADS = 8;
  constexpr int ROUNDS = 20;
  Queue shared;
  ol_program_handle_t program = load_program();

  auto run_rounds = [&](int thread_number) {
    for (int round = 0; round < ROUNDS; round++) {
      short unique_value = thread_number * ROUNDS + round;
      store_through_shared_queue(program, shared, unique_value);
    }
  };
  std::vector<std::thread> threads;
  for (int number = 0; number < THREADS; number++) {
    threads.emplace_back(run_rounds, number);
  }
  for (std::thread &thread : threads) {
    thread.join();
  }

  CHECK(host_function_calls == THREADS * ROUNDS);
  OK(olDestroyProgram(program));
}

// A driver's threads do not come along, so a call that reached it could wait for ever.
CASE_IF(is_gpu, a_forked_child_is_refused_a_gpu_that_its_parent_has_used) {
  Queue queue;
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    void *block;
    FAILS(INVALID_DEVICE, olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 1, &block));
    FAILS(INVALID_DEVICE, olSyncQueue(queue));
    // An ordinary exit would have Valgrind report the memory of the parent's threads as lost.
    execlp("true", "true", nullptr);
    _exit(EXIT_FAILURE);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}
