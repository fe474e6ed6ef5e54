// Runs a fatbin's kernel `mirror` on an NVIDIA GPU, and checks the result: run_fatbin FATBIN
#include <algorithm>
#include <numeric>

#include "../ol/device_suite/common.h"

constexpr size_t COUNT = 64;
constexpr size_t SIZE = COUNT * sizeof(int);

int main(int argc, char **argv) {
  CHECK(argc == 2);
  backend = OL_PLATFORM_BACKEND_CUDA;
  start_library();

  // A refusal is no fault of ours if the driver is older than the fatbin, so it does not abort.
  std::string fatbin = read_file(argv[1]);
  ol_program_handle_t program;
  if (ol_result_t refusal = olCreateProgram(device, fatbin.data(), fatbin.size(), &program)) {
    std::fprintf(stderr, "%s\n", refusal->Details);
    return EXIT_FAILURE;
  }

  std::vector<int> values(COUNT);
  std::iota(values.begin(), values.end(), 0);
  int *on_device = allocate<int>(COUNT);
  OK(olMemcpy(NO_QUEUE, on_device, device, values.data(), host, SIZE));
  launch(NO_QUEUE, find_kernel(program, "mirror"), on_device, line_of(1, COUNT, SIZE));

  std::reverse(values.begin(), values.end());
  CHECK(download(on_device, COUNT) == values);
  OK(olMemFree(on_device));
  OK(olDestroyProgram(program));
  OK(olShutDown());
}
