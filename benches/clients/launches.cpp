// The time for each launch of a kernel with four arguments: launches host|cuda|amdgpu IMAGE
//
// It makes only LLVM 22's calls, so it also runs on LLVM's own library. launches.py does the same.
#include "../../capi-tests/ol/client.h"
#include "measure.h"

constexpr int ROUNDS = 200;
constexpr int LAUNCHES_PER_ROUND = 500;

int main(int argc, char **argv) {
  CHECK(argc == 3);
  std::string name = argv[1];
  OK(olInit());
  ol_platform_backend_t gpu =
      name == "cuda" ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_AMDGPU;
  ol_device_handle_t device = devices_of(name == "host" ? OL_PLATFORM_BACKEND_HOST : gpu).at(0);

  std::string image = read_file(argv[2]);
  ol_program_handle_t program;
  OK(olCreateProgram(device, image.data(), image.size(), &program));
  ol_symbol_handle_t kernel;
  OK(olGetSymbol(program, "axpy", OL_SYMBOL_KIND_KERNEL, &kernel));
  ol_queue_handle_t queue;
  OK(olCreateQueue(device, &queue));
  void *memory;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, sizeof(float), &memory));

  struct {
    void *y;
    void *x;
    int count;
    float a;
  } arguments = {memory, memory, 0, 1};
  ol_kernel_launch_size_args_t one_item = line_of(1, 1);
  auto round = [&] {
    for (int index = 0; index < LAUNCHES_PER_ROUND; index++) {
      OK(olLaunchKernel(queue, device, kernel, &arguments, sizeof arguments, &one_item));
    }
    OK(olSyncQueue(queue));
  };
  report("seconds", seconds_each(ROUNDS, round) / LAUNCHES_PER_ROUND);
}
