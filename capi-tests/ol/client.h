// What the clients of the ol* API share.
#pragma once

#include <offload/OffloadAPI.h>

#include <vector>

#include "../check.h"

// Requires a call to have given `expected`, and an error to come with an explanation.
inline void check_result(ol_result_t result, ol_errc_t expected, CheckSite site) {
  ol_errc_t code = result ? result->Code : OL_ERRC_SUCCESS;
  if (code != expected) {
    std::string details = result ? result->Details : "success";
    fail_check(site, "expected code " + std::to_string(expected) + ", but got " +
                         std::to_string(code) + ": " + details);
  }
  if (result && result->Details[0] == '\0') {
    fail_check(site, "the error has no details");
  }
}

inline void check_success(ol_result_t result, CheckSite site) {
  if (result != OL_SUCCESS) {
    check_result(result, OL_ERRC_SUCCESS, site);
  }
}

// Requires a call to fail with `OL_ERRC_<code>`.
#define FAILS(code, ...)                                                                           \
  check_result((__VA_ARGS__), OL_ERRC_##code, {__FILE__, __LINE__, #__VA_ARGS__})

// Reads a property of type T with one of the olGet*Info functions.
template <typename T, typename Get, typename Subject, typename Property>
T info(Get get, Subject subject, Property property) {
  T value;
  OK(get(subject, property, sizeof value, &value));
  return value;
}

inline ol_platform_handle_t platform_of(ol_device_handle_t device) {
  return info<ol_platform_handle_t>(olGetDeviceInfo, device, OL_DEVICE_INFO_PLATFORM);
}

// The devices of one back end, in the library's order.
inline std::vector<ol_device_handle_t> devices_of(ol_platform_backend_t backend) {
  using Devices = std::vector<ol_device_handle_t>;
  auto append = [](ol_device_handle_t device, void *devices) {
    static_cast<Devices *>(devices)->push_back(device);
    return true;
  };
  Devices all;
  OK(olIterateDevices(append, &all));

  Devices chosen;
  for (ol_device_handle_t device : all) {
    ol_platform_handle_t platform = platform_of(device);
    if (info<ol_platform_backend_t>(olGetPlatformInfo, platform, OL_PLATFORM_INFO_BACKEND) ==
        backend) {
      chosen.push_back(device);
    }
  }
  return chosen;
}

inline ol_device_handle_t host_device() { return devices_of(OL_PLATFORM_BACKEND_HOST).at(0); }

// The size of a launch with one dimension.
inline ol_kernel_launch_size_args_t line_of(uint32_t groups, uint32_t group_size,
                                            size_t shared_bytes = 0) {
  ol_kernel_launch_size_args_t size = {};
  size.Dimensions = 1;
  size.NumGroups = {groups, 1, 1};
  size.GroupSize = {group_size, 1, 1};
  size.DynSharedMemory = shared_bytes;
  return size;
}
