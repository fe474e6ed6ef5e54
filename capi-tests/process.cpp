// Living in someone else's process: process FIXTURES SECONDS
// Eight threads mix unbundling, metadata and queues, while the first thread forks children that do
// the same.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "comgr/client.h"
#undef OK
#include "ol/client.h"

int main(int, char **argv) {
  const Text bundle = read_file(argv[1] + Text("/sample.hipfb")),
             code = read_file(argv[1] + Text("/gfx1100.co"));
  const Text id = "hipv4-" + AMD + "gfx1100",
             unbundled = "SUCCESS in.put-" + id + ".o=" + digest(code), notes = metadata(code);
  OK(olInit());
  auto host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  auto round = [&](char mark) {
    CHECK(unbundle(bundle, {id}) == unbundled && metadata(code) == notes);
    ol_queue_handle_t queue;
    void *block;
    OK(olCreateQueue(host, &queue));
    OK(olMemAlloc(host, OL_ALLOC_TYPE_HOST, 64, &block));
    OK(olMemFill(queue, block, 1, &mark, 64));
    OK(olSyncQueue(queue));
    CHECK(static_cast<char *>(block)[63] == mark);
    OK(olDestroyQueue(queue));
    OK(olInit());
    OK(olMemFill(nullptr, block, 1, &mark, 64));
    OK(olMemFree(block));
    OK(olShutDown());
  };

  std::atomic<bool> stop = false;
  std::vector<std::thread> threads;
  for (char mark = 0; mark < 8; mark++)
    threads.emplace_back([&, mark] {
      do
        round(mark);
      while (!stop);
    });
  ol_queue_handle_t inherited;
  OK(olCreateQueue(host, &inherited));
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::atoi(argv[2]));
  do {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      FAILS(INVALID_QUEUE, olLaunchHostFunction(inherited, [](void *) {}, nullptr));
      round('c');
      OK(olShutDown());
      _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  } while (std::chrono::steady_clock::now() < end);
  stop = true;
  for (auto &thread : threads)
    thread.join();
  OK(olShutDown());
  std::puts("threads and children got the right answers");
}
