// What the clients of the ol* API share.
#pragma once

#include <offload/OffloadAPI.h>

#include <vector>

#include "../check.h"

inline void expect(ol_result_t result, ol_errc_t code, const char *call, int line) {
  if ((result ? result->Code : OL_ERRC_SUCCESS) == code && (!result || *result->Details))
    return;
  std::fprintf(stderr, "line %d: %s gave %d, not %d: %s\n", line, call, result ? result->Code : 0,
               code, result ? result->Details : "");
  std::abort();
}
#define FAILS(code, ...) expect(__VA_ARGS__, OL_ERRC_##code, #__VA_ARGS__, __LINE__)
#define OK(...) FAILS(SUCCESS, __VA_ARGS__)

template <typename T, typename Get, typename Subject, typename Name>
T info(Get get, Subject subject, Name name) {
  T value;
  OK(get(subject, name, sizeof value, &value));
  return value;
}

// In the library's order.
inline std::vector<ol_device_handle_t> devices_of(ol_platform_backend_t backend) {
  std::vector<ol_device_handle_t> all, chosen;
  OK(olIterateDevices(
      [](ol_device_handle_t device, void *all) {
        return static_cast<decltype(&chosen)>(all)->push_back(device), true;
      },
      &all));
  for (auto device : all) {
    auto platform = info<ol_platform_handle_t>(olGetDeviceInfo, device, OL_DEVICE_INFO_PLATFORM);
    if (info<ol_platform_backend_t>(olGetPlatformInfo, platform, OL_PLATFORM_INFO_BACKEND) ==
        backend)
      chosen.push_back(device);
  }
  return chosen;
}

inline ol_kernel_launch_size_args_t line_of(uint32_t groups, uint32_t size, size_t shared = 0) {
  return {1, {groups, 1, 1}, {size, 1, 1}, shared};
}
