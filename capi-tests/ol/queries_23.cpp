// The checking of the arguments of LLVM 23's calls: queries_23 [--list | CASE...]
//
// It runs against both libraries, and shows that they agree.
#include <dlfcn.h>

#include "../cases.h"
#include "client.h"

// No driver is needed, and so none may be loaded.
static void start_library() {
  const ol_platform_backend_t backends[] = {OL_PLATFORM_BACKEND_HOST, OL_PLATFORM_BACKEND_UNKNOWN};
  ol_init_args_t choice = {sizeof choice, 2, backends};
  OK(olInit(&choice));
}

static void stop_library() { OK(olShutDown()); }

// The name is printed, so that the caller can tell which library answered.
CASE(the_host_device_has_a_name) {
  char name[256];
  OK(olGetDeviceInfo(host_device(), OL_DEVICE_INFO_NAME, sizeof name, name));
  std::printf("host device: %s\n", name);
}

CASE(a_driver_that_was_not_chosen_is_not_loaded) {
  void *block;
  OK(olMemAllocAligned(host_device(), OL_ALLOC_TYPE_HOST, 1, 1, &block));
  OK(olMemFree(block));
  OK(olShutDown());
  start_library();
  CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  CHECK(!dlopen("libamdhip64.so.7", RTLD_LAZY | RTLD_NOLOAD));
}

CASE(the_start_checks_its_arguments) {
  OK(olShutDown());
  ol_init_args_t choice = OL_INIT_ARGS_INIT;
  choice.NumPlatforms = 1;
  FAILS(INVALID_NULL_POINTER, olInit(&choice));
  choice.Size--;
  FAILS(INVALID_SIZE, olInitWithCodeLoc(&choice, nullptr));
  start_library();
}

CASE(the_host_has_single_and_double_precision) {
  ol_device_handle_t host = host_device();
  CHECK(info<bool>(olGetDeviceInfo, host, OL_DEVICE_INFO_SINGLE_FP_SUPPORT));
  CHECK(info<bool>(olGetDeviceInfo, host, OL_DEVICE_INFO_DOUBLE_FP_SUPPORT));
  CHECK(!info<bool>(olGetDeviceInfo, host, OL_DEVICE_INFO_HALF_FP_SUPPORT));
  size_t size;
  OK(olGetDeviceInfoSize(host, OL_DEVICE_INFO_HALF_FP_SUPPORT, &size));
  CHECK(size == sizeof(bool));
  FAILS(INVALID_ENUMERATION, olGetDeviceInfoSize(host, OL_DEVICE_INFO_LAST, &size));
}

CASE(memory_calls_check_their_arguments_in_order) {
  FAILS(INVALID_SIZE, olMemAllocAligned(nullptr, OL_ALLOC_TYPE_HOST, 0, 0, nullptr));
  FAILS(INVALID_ARGUMENT, olMemAllocAligned(nullptr, OL_ALLOC_TYPE_HOST, 1, 0, nullptr));
  FAILS(INVALID_ARGUMENT, olMemAllocAligned(nullptr, OL_ALLOC_TYPE_HOST, 1, 3, nullptr));
  FAILS(INVALID_NULL_HANDLE, olMemAllocAligned(nullptr, OL_ALLOC_TYPE_HOST, 1, 4, nullptr));
  FAILS(INVALID_NULL_POINTER, olMemAllocAligned(host_device(), OL_ALLOC_TYPE_HOST, 1, 4, nullptr));
  FAILS(INVALID_NULL_POINTER, olMemUnregister(host_device(), nullptr, 0));

  FAILS(INVALID_NULL_POINTER, olMemPrefetch(nullptr, 1, nullptr, nullptr, /*Flags=*/4));
  FAILS(INVALID_ENUMERATION, olMemPrefetch(nullptr, 0, nullptr, nullptr, /*Flags=*/4));
  FAILS(INVALID_NULL_HANDLE, olMemPrefetch(nullptr, 0, nullptr, nullptr, /*Flags=*/3));
}

CASE(launches_check_their_arguments_in_order) {
  auto launch = [](size_t count, void **pointers, size_t *sizes) {
    return olLaunchKernel(nullptr, nullptr, nullptr, nullptr, nullptr, count, pointers, sizes);
  };
  size_t size = 0;
  void *pointer = &size;
  FAILS(INVALID_ARGUMENT, launch(1, nullptr, nullptr));
  FAILS(INVALID_ARGUMENT, launch(0, &pointer, nullptr));
  FAILS(INVALID_ARGUMENT, launch(0, nullptr, &size));
  FAILS(INVALID_NULL_HANDLE, launch(0, &pointer, &size));
  FAILS(INVALID_NULL_HANDLE,
        olGetKernelMaxCooperativeGroupCount(host_device(), nullptr, nullptr, nullptr));
}

CASE(queue_and_event_calls_refuse_null_handles) {
  FAILS(INVALID_NULL_HANDLE, olQueryQueue(nullptr, nullptr));
  FAILS(INVALID_NULL_HANDLE, olCreateEvent(nullptr, OL_EVENT_FLAGS_LAST, nullptr));
  FAILS(INVALID_NULL_HANDLE, olGetEventElapsedTime(nullptr, nullptr, nullptr));
}

CASE(a_platform_accepts_an_rpc_callback) {
  ol_platform_handle_t platform = platform_of(host_device());
  FAILS(INVALID_NULL_HANDLE, olPlatformRegisterRPCCallback(nullptr, nullptr));
  FAILS(INVALID_NULL_POINTER, olPlatformRegisterRPCCallback(platform, nullptr));
  OK(olPlatformRegisterRPCCallback(platform, [](void *, unsigned) { return 0u; }));
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "");
  return run_cases(command_line, {start_library, stop_library}) ? EXIT_SUCCESS : EXIT_FAILURE;
}
