// Times a size query and, given the grid example's kernel, queues and a launch: host [kernel.so]
#include "../../capi-tests/ol/client.h"
#include "measure.h"

int main(int argc, char **argv) {
  OK(olInit());
  auto host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  size_t size;
  report("query", seconds_each(20000000, [&] {
           CHECK(!olGetDeviceInfoSize(host, OL_DEVICE_INFO_NAME, &size));
         }));
  if (argc < 2)
    return 0;

  ol_queue_handle_t queue;
  std::vector<uint32_t> steps(4096 * 256);
  uint32_t *arguments = steps.data();
  OK(olCreateQueue(host, &queue));
  report("enqueue", seconds_each(200000, [&] { OK(olMemFill(queue, arguments, 1, "", 4)); }));
  OK(olSyncQueue(queue));
  report("sync", seconds_each(2000000, [&] { OK(olSyncQueue(queue)); }));

  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  std::string image = read_file(argv[1]);
  auto grid = line_of(4096, 256);
  OK(olCreateProgram(host, image.data(), image.size(), &program));
  OK(olGetSymbol(program, "collatz", OL_SYMBOL_KIND_KERNEL, &kernel));
  report("grid", seconds([&] {
           OK(olLaunchKernel(nullptr, host, kernel, &arguments, sizeof arguments, &grid));
         }));
  OK(olShutDown());
}
