// The part of the API that LLVM 22's own host device survives, so that this runs against both
// libraries.
#include <cstring>

#include "client.h"

int main() {
  size_t size = 0;
  char buffer[256];
  FAILS(UNINITIALIZED, olShutDown());
  FAILS(UNINITIALIZED, olGetDeviceInfoSize(nullptr, OL_DEVICE_INFO_NAME, nullptr));
  OK(olInit());
  OK(olInitWithCodeLoc(nullptr));
  auto host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  OK(olShutDown());

  OK(olGetDeviceInfoSize(host, OL_DEVICE_INFO_NAME, &size));
  std::vector<char> name(size);
  OK(olGetDeviceInfo(host, OL_DEVICE_INFO_NAME, size, name.data()));
  std::printf("host device: %s\n", name.data());

  // 0 stands for text.
  const size_t sizes[] = {4, 8, 0, 0, 0, 0, 0, 4, 12, 4, 12, 4, 4, 4, 4,
                          4, 8, 8, 8, 4, 4, 4, 4, 4,  4, 4,  4, 4, 4};
  auto check_property = [&](auto get_size, auto get, auto subject, auto property, size_t expected) {
    OK(get_size(subject, property, &size));
    std::memset(buffer, '#', sizeof buffer);
    if (size > 1)
      FAILS(INVALID_SIZE, get(subject, property, size - 1, buffer));
    CHECK(buffer[0] == '#');
    OK(get(subject, property, sizeof buffer, buffer));
    CHECK(buffer[size] == '#' && size == (expected ? expected : std::strlen(buffer) + 1));
  };
  static_assert(std::size(sizes) == OL_DEVICE_INFO_LAST);
  for (int property = 0; property < OL_DEVICE_INFO_LAST; property++)
    check_property(olGetDeviceInfoSize, olGetDeviceInfo, host, ol_device_info_t(property),
                   sizes[property]);
  auto platform = info<ol_platform_handle_t>(olGetDeviceInfo, host, OL_DEVICE_INFO_PLATFORM);
  for (int property = 0; property < OL_PLATFORM_INFO_LAST; property++)
    check_property(olGetPlatformInfoSize, olGetPlatformInfo, platform, ol_platform_info_t(property),
                   property == 3 ? 4 : 0);
  CHECK(info<ol_device_type_t>(olGetDeviceInfo, host, OL_DEVICE_INFO_TYPE) == OL_DEVICE_TYPE_HOST);

  // Sizes are checked first, then handles, then pointers.
  void *pointer;
  FAILS(INVALID_SIZE, olGetDeviceInfo(nullptr, OL_DEVICE_INFO_NAME, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olGetDeviceInfo(nullptr, OL_DEVICE_INFO_NAME, 1, nullptr));
  FAILS(INVALID_NULL_POINTER, olGetDeviceInfo(host, OL_DEVICE_INFO_LAST, 1, nullptr));
  FAILS(INVALID_ENUMERATION, olGetDeviceInfo(host, OL_DEVICE_INFO_LAST, 1, buffer));
  FAILS(INVALID_ENUMERATION, olGetPlatformInfoSize(platform, OL_PLATFORM_INFO_FORCE_UINT32, &size));
  FAILS(INVALID_NULL_POINTER, olIterateDevices(nullptr, nullptr));
  FAILS(INVALID_SIZE, olMemAlloc(nullptr, OL_ALLOC_TYPE_HOST, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olMemAlloc(nullptr, OL_ALLOC_TYPE_HOST, 1, nullptr));
  FAILS(INVALID_NULL_POINTER, olMemAlloc(host, OL_ALLOC_TYPE_HOST, 1, nullptr));
  FAILS(INVALID_SIZE, olMemRegister(nullptr, nullptr, 0, 0, &pointer));
  FAILS(INVALID_NULL_POINTER, olMemUnregister(host, nullptr));
  FAILS(INVALID_SIZE, olMemFill(nullptr, nullptr, 3, nullptr, 4));
  FAILS(INVALID_NULL_POINTER, olMemFill(nullptr, buffer, 1, nullptr, 0));
  FAILS(INVALID_NULL_POINTER, olMemFree(nullptr));
  FAILS(INVALID_ARGUMENT, olMemFree(buffer));
  FAILS(NOT_FOUND, olGetMemInfoSize(buffer, OL_MEM_INFO_LAST, &size));
  FAILS(INVALID_NULL_HANDLE, olMemcpy(nullptr, nullptr, host, nullptr, nullptr, 0));
  FAILS(INVALID_NULL_POINTER, olMemcpy(nullptr, buffer, host, nullptr, host, 0));
  FAILS(INVALID_ARGUMENT, olLaunchKernel(nullptr, nullptr, nullptr, nullptr, 1, nullptr));
  FAILS(INVALID_NULL_HANDLE, olLaunchKernel(nullptr, host, nullptr, nullptr, 0, nullptr));
  FAILS(INVALID_NULL_HANDLE, olWaitEvents(nullptr, nullptr, 0));
  FAILS(INVALID_NULL_HANDLE, olLaunchHostFunction(nullptr, nullptr, nullptr));
  FAILS(INVALID_NULL_HANDLE, olGetSymbol(nullptr, nullptr, OL_SYMBOL_KIND_KERNEL, nullptr));
  FAILS(INVALID_NULL_POINTER, olCreateProgram(host, nullptr, 0, nullptr));
  FAILS(INVALID_NULL_POINTER, olCreateQueue(host, nullptr));
  OK(olMemcpy(nullptr, buffer, host, "copied", host, 7));
  CHECK(buffer == std::string("copied"));

  ol_result_t error = olSyncQueue(nullptr);
  CHECK(error == olSyncQueueWithCodeLoc(nullptr, nullptr));
  OK(olShutDown());
  FAILS(INVALID_NULL_HANDLE, error);
  FAILS(UNINITIALIZED, olShutDown());
}
