// Everything that a device must do: device_suite host|cuda|amdgpu IMAGE [--list | CASE...]
//
// IMAGE holds the kernels: host_kernels.c as a shared library, fixtures/kernels.ptx or
// fixtures/kernels.hipfb. The cases are headers, so that one short command builds the suite on any
// machine with a GPU.
#include "device_suite/gpu_limits.h"
#include "device_suite/handles.h"
#include "device_suite/host_conventions.h"
#include "device_suite/images.h"
#include "device_suite/kernels.h"
#include "device_suite/memory.h"
#include "device_suite/properties.h"
#include "device_suite/ptx.h"
#include "device_suite/queues.h"
#include "device_suite/threads.h"
#include "device_suite/transfers.h"

// Built with LLVM 23's header, it also tests what that version adds.
#ifdef OL_INIT_ARGS_INIT
#include "device_suite/llvm_23.h"
#endif

static ol_platform_backend_t take_backend(CommandLine &command_line) {
  std::string name = command_line.take_operand();
  if (name == "host") {
    return OL_PLATFORM_BACKEND_HOST;
  }
  if (name == "cuda") {
    return OL_PLATFORM_BACKEND_CUDA;
  }
  if (name == "amdgpu") {
    return OL_PLATFORM_BACKEND_AMDGPU;
  }
  command_line.refuse("no back end is named " + name);
}

static void stop_library() { OK(olShutDown()); }

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "host|cuda|amdgpu IMAGE");
  backend = take_backend(command_line);
  image = read_file(command_line.take_operand());

  if (!run_cases(command_line, {start_library, stop_library})) {
    return EXIT_FAILURE;
  }
  std::puts("the device suite passed");
}
