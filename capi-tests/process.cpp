// Threads and forks in someone else's process: process FIXTURES SECONDS
//
// Several threads mix unbundling, metadata and queues for that long. Meanwhile the first thread
// forks children that do the same, so a fork can come while any of the library's locks is held.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "comgr/code_object.h"
#include "ol/client.h"

using Clock = std::chrono::steady_clock;

constexpr int THREAD_COUNT = 8;
constexpr size_t BLOCK_SIZE = 64;
// It only ends a child that has deadlocked.
constexpr unsigned CHILD_TIME_LIMIT_SECONDS = 60;

// Inputs, and the answers that they must give.
struct Sample {
  Text bundle;
  Text entry_id;
  Text unbundled;
  Text code;
  Text metadata;
};

static Sample sample;
static ol_device_handle_t host;
static std::atomic<bool> should_stop;

static void read_sample(const Text &fixtures) {
  sample.bundle = read_file(fixtures + "/sample.hipfb");
  sample.entry_id = "hipv4-" + AMD + "gfx1100";
  sample.code = read_file(fixtures + "/gfx1100.co");
  sample.unbundled = "SUCCESS in.put-" + sample.entry_id + ".o=" + digest(sample.code);
  sample.metadata = metadata(sample.code);
}

// Each thread has its own `mark`, so a fill that reaches the wrong block is noticed.
static void run_one_round(char mark) {
  CHECK(unbundle(sample.bundle, {sample.entry_id}) == sample.unbundled);
  CHECK(metadata(sample.code) == sample.metadata);

  ol_queue_handle_t queue;
  OK(olCreateQueue(host, &queue));
  void *block;
  OK(olMemAlloc(host, OL_ALLOC_TYPE_HOST, BLOCK_SIZE, &block));
  OK(olMemFill(queue, block, sizeof mark, &mark, BLOCK_SIZE));
  OK(olSyncQueue(queue));
  CHECK(static_cast<char *>(block)[BLOCK_SIZE - 1] == mark);
  OK(olDestroyQueue(queue));

  OK(olInit());
  OK(olMemFill(nullptr, block, sizeof mark, &mark, BLOCK_SIZE));
  OK(olMemFree(block));
  OK(olShutDown());
}

static void run_rounds(char mark) {
  do {
    run_one_round(mark);
  } while (!should_stop);
}

static void run_one_round_in_a_child(ol_queue_handle_t parents_queue) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(CHILD_TIME_LIMIT_SECONDS);
    // A queue's thread does not come along.
    auto do_nothing = [](void *) {};
    FAILS(INVALID_QUEUE, olLaunchHostFunction(parents_queue, do_nothing, nullptr));
    run_one_round('c');
    OK(olShutDown());
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  read_sample(argv[1]);
  std::chrono::seconds duration(std::stoi(argv[2]));
  OK(olInit());
  host = host_device();

  std::vector<std::thread> threads;
  for (char mark = 0; mark < THREAD_COUNT; mark++) {
    threads.emplace_back(run_rounds, mark);
  }

  ol_queue_handle_t queue;
  OK(olCreateQueue(host, &queue));
  Clock::time_point end = Clock::now() + duration;
  do {
    run_one_round_in_a_child(queue);
  } while (Clock::now() < end);

  should_stop = true;
  for (std::thread &thread : threads) {
    thread.join();
  }
  OK(olShutDown());
  std::puts("threads and children got the right answers");
}
