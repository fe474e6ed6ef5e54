// Queries, and the checking of arguments: queries [--list | CASE...]
//
// This is the part of the API that LLVM 22's own host device survives, so it runs against both
// libraries and shows that they agree.
#include "../cases.h"
#include "client.h"

constexpr size_t ROOM_FOR_ANY_VALUE = 256;
// In place of a size: the property is a string, and its size counts the NUL.
constexpr size_t TEXT = 0;

// Keeps the library started for as long as its scope lasts.
struct Library {
  ol_device_handle_t host;

  Library() {
    OK(olInit());
    host = host_device();
  }
  Library(const Library &) = delete;
  ~Library() { OK(olShutDown()); }
};

static size_t expected_size(ol_device_info_t property) {
  switch (property) {
  case OL_DEVICE_INFO_NAME:
  case OL_DEVICE_INFO_PRODUCT_NAME:
  case OL_DEVICE_INFO_UID:
  case OL_DEVICE_INFO_VENDOR:
  case OL_DEVICE_INFO_DRIVER_VERSION:
    return TEXT;
  case OL_DEVICE_INFO_PLATFORM:
    return sizeof(void *);
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION:
  case OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION:
    return 3 * sizeof(uint32_t);
  case OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE:
  case OL_DEVICE_INFO_GLOBAL_MEM_SIZE:
  case OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE:
    return sizeof(uint64_t);
  default:
    return sizeof(uint32_t);
  }
}

static size_t expected_size(ol_platform_info_t property) {
  return property == OL_PLATFORM_INFO_BACKEND ? sizeof(uint32_t) : TEXT;
}

// Requires the size query to be right, and the value query to write that many bytes or none.
template <typename GetSize, typename Get, typename Subject, typename Property>
static void check_property(GetSize get_size, Get get, Subject subject, Property property) {
  constexpr char UNTOUCHED = '#';
  char buffer[ROOM_FOR_ANY_VALUE];
  std::memset(buffer, UNTOUCHED, sizeof buffer);

  size_t size;
  OK(get_size(subject, property, &size));
  if (size > 1) {
    FAILS(INVALID_SIZE, get(subject, property, size - 1, buffer));
  }
  CHECK(buffer[0] == UNTOUCHED);

  OK(get(subject, property, sizeof buffer, buffer));
  CHECK(buffer[size] == UNTOUCHED);
  if (expected_size(property) == TEXT) {
    CHECK(size == std::strlen(buffer) + 1);
  } else {
    CHECK(size == expected_size(property));
  }
}

CASE(calls_before_the_start_are_refused) {
  FAILS(UNINITIALIZED, olShutDown());
  FAILS(UNINITIALIZED, olGetDeviceInfoSize(nullptr, OL_DEVICE_INFO_NAME, nullptr));
}

CASE(only_the_last_shutdown_stops_the_library) {
  OK(olInit());
  OK(olInitWithCodeLoc(nullptr));
  ol_device_handle_t host = host_device();

  OK(olShutDown());
  CHECK(info<ol_device_type_t>(olGetDeviceInfo, host, OL_DEVICE_INFO_TYPE) == OL_DEVICE_TYPE_HOST);
  OK(olShutDown());
  FAILS(UNINITIALIZED, olShutDown());
}

// The name is printed, so that the caller can tell which library answered.
CASE(the_host_device_has_a_name) {
  Library library;
  size_t size = 0;
  OK(olGetDeviceInfoSize(library.host, OL_DEVICE_INFO_NAME, &size));
  std::vector<char> name(size);
  OK(olGetDeviceInfo(library.host, OL_DEVICE_INFO_NAME, size, name.data()));
  std::printf("host device: %s\n", name.data());
}

CASE(each_device_property_has_its_size) {
  static_assert(OL_DEVICE_INFO_LAST == OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF + 1,
                "a new property needs its size in expected_size");
  Library library;
  for (int number = 0; number < OL_DEVICE_INFO_LAST; number++) {
    check_property(olGetDeviceInfoSize, olGetDeviceInfo, library.host, ol_device_info_t(number));
  }
}

CASE(each_platform_property_has_its_size) {
  Library library;
  ol_platform_handle_t platform = platform_of(library.host);
  for (int number = 0; number < OL_PLATFORM_INFO_LAST; number++) {
    check_property(olGetPlatformInfoSize, olGetPlatformInfo, platform, ol_platform_info_t(number));
  }
}

// Most calls in the next three cases have several faults, and show which one is reported: a size
// comes first, then a handle, then a pointer.
CASE(queries_check_their_arguments_in_order) {
  Library library;
  ol_device_handle_t host = library.host;
  char buffer[ROOM_FOR_ANY_VALUE];
  size_t size;
  FAILS(INVALID_SIZE, olGetDeviceInfo(nullptr, OL_DEVICE_INFO_NAME, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olGetDeviceInfo(nullptr, OL_DEVICE_INFO_NAME, 1, nullptr));
  FAILS(INVALID_NULL_POINTER, olGetDeviceInfo(host, OL_DEVICE_INFO_LAST, 1, nullptr));
  FAILS(INVALID_ENUMERATION, olGetDeviceInfo(host, OL_DEVICE_INFO_LAST, 1, buffer));
  FAILS(INVALID_ENUMERATION,
        olGetPlatformInfoSize(platform_of(host), OL_PLATFORM_INFO_FORCE_UINT32, &size));
  FAILS(INVALID_NULL_POINTER, olIterateDevices(nullptr, nullptr));
}

CASE(memory_calls_check_their_arguments_in_order) {
  Library library;
  ol_device_handle_t host = library.host;
  FAILS(INVALID_SIZE, olMemAlloc(nullptr, OL_ALLOC_TYPE_HOST, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olMemAlloc(nullptr, OL_ALLOC_TYPE_HOST, 1, nullptr));
  FAILS(INVALID_NULL_POINTER, olMemAlloc(host, OL_ALLOC_TYPE_HOST, 1, nullptr));

  void *pinned;
  FAILS(INVALID_SIZE, olMemRegister(nullptr, nullptr, /*Size=*/0, /*flags=*/0, &pinned));
  FAILS(INVALID_NULL_POINTER, olMemUnregister(host, nullptr));

  char not_allocated[1] = {};
  FAILS(INVALID_SIZE, olMemFill(nullptr, nullptr, /*PatternSize=*/3, nullptr, /*FillSize=*/4));
  FAILS(INVALID_NULL_POINTER, olMemFill(nullptr, not_allocated, 1, nullptr, 0));
  FAILS(INVALID_NULL_POINTER, olMemFree(nullptr));
  FAILS(INVALID_ARGUMENT, olMemFree(not_allocated));

  size_t size;
  FAILS(NOT_FOUND, olGetMemInfoSize(not_allocated, OL_MEM_INFO_LAST, &size));
  FAILS(INVALID_NULL_HANDLE, olMemcpy(nullptr, nullptr, host, nullptr, nullptr, 0));
  FAILS(INVALID_NULL_POINTER, olMemcpy(nullptr, not_allocated, host, nullptr, host, 0));
}

CASE(queue_and_program_calls_check_their_arguments_in_order) {
  Library library;
  ol_device_handle_t host = library.host;
  FAILS(INVALID_ARGUMENT,
        olLaunchKernel(nullptr, nullptr, nullptr, nullptr, /*ArgumentsSize=*/1, nullptr));
  FAILS(INVALID_NULL_HANDLE, olLaunchKernel(nullptr, host, nullptr, nullptr, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olWaitEvents(nullptr, nullptr, 0));
  FAILS(INVALID_NULL_HANDLE, olLaunchHostFunction(nullptr, nullptr, nullptr));
  FAILS(INVALID_NULL_HANDLE, olGetSymbol(nullptr, nullptr, OL_SYMBOL_KIND_KERNEL, nullptr));
  FAILS(INVALID_NULL_POINTER, olCreateProgram(host, nullptr, 0, nullptr));
  FAILS(INVALID_NULL_POINTER, olCreateQueue(host, nullptr));
}

CASE(a_copy_within_the_host_needs_no_queue) {
  Library library;
  const char from[] = "copied";
  char to[sizeof from] = {};
  OK(olMemcpy(nullptr, to, library.host, from, library.host, sizeof from));
  CHECK(std::strcmp(to, from) == 0);
}

CASE(equal_errors_share_one_pointer_that_outlasts_the_shutdown) {
  OK(olInit());
  ol_result_t error = olSyncQueue(nullptr);
  CHECK(olSyncQueueWithCodeLoc(nullptr, nullptr) == error);
  OK(olShutDown());
  FAILS(INVALID_NULL_HANDLE, error);
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "");
  return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
}
