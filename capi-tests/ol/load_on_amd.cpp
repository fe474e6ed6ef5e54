// Loads a file on the last AMD GPU, and prints "loaded" or why not: load_on_amd FILE
#include "client.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  std::string image = read_file(argv[1]);
  OK(olInit());
  std::vector<ol_device_handle_t> devices = devices_of(OL_PLATFORM_BACKEND_AMDGPU);
  CHECK(!devices.empty());

  ol_program_handle_t program;
  ol_result_t error = olCreateProgram(devices.back(), image.data(), image.size(), &program);
  if (error) {
    FAILS(INVALID_BINARY, error);
    std::puts(error->Details);
  } else {
    std::puts("loaded");
    OK(olDestroyProgram(program));
  }
  OK(olShutDown());
}
