// Times a size query and, given the grid example's kernel, queues and a launch: host [kernel.so]
#include "../../capi-tests/ol/client.h"
#include "measure.h"

constexpr int QUERY_COUNT = 20'000'000;
constexpr int FILL_COUNT = 200'000;
constexpr int SYNC_COUNT = 2'000'000;
constexpr uint32_t GROUPS = 4096;
constexpr uint32_t GROUP_SIZE = 256;

static void time_query(ol_device_handle_t host) {
  size_t size;
  auto query = [&] { CHECK(olGetDeviceInfoSize(host, OL_DEVICE_INFO_NAME, &size) == OL_SUCCESS); };
  report("query", seconds_each(QUERY_COUNT, query));
}

static void time_queue(ol_device_handle_t host, uint32_t *word) {
  ol_queue_handle_t queue;
  OK(olCreateQueue(host, &queue));

  const char zero = 0;
  auto enqueue = [&] { OK(olMemFill(queue, word, sizeof zero, &zero, sizeof *word)); };
  report("enqueue", seconds_each(FILL_COUNT, enqueue));

  // The fills finish first, so that the timed calls find the queue empty.
  OK(olSyncQueue(queue));
  auto sync = [&] { OK(olSyncQueue(queue)); };
  report("sync", seconds_each(SYNC_COUNT, sync));
}

static void time_kernel(ol_device_handle_t host, const char *image_path, uint32_t *steps) {
  std::string image = read_file(image_path);
  ol_program_handle_t program;
  OK(olCreateProgram(host, image.data(), image.size(), &program));
  ol_symbol_handle_t kernel;
  OK(olGetSymbol(program, "collatz", OL_SYMBOL_KIND_KERNEL, &kernel));

  ol_kernel_launch_size_args_t grid = line_of(GROUPS, GROUP_SIZE);
  // With no queue, the call returns when the kernel has finished.
  auto launch = [&] { OK(olLaunchKernel(nullptr, host, kernel, &steps, sizeof steps, &grid)); };
  report("grid", seconds(launch));
}

int main(int argc, char **argv) {
  OK(olInit());
  ol_device_handle_t host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  time_query(host);
  if (argc < 2)
    return 0;

  std::vector<uint32_t> steps(GROUPS * GROUP_SIZE);
  time_queue(host, steps.data());
  time_kernel(host, argv[1], steps.data());
  OK(olShutDown());
}
