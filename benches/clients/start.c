// Starts the runtime, finds the host device and shuts down. The whole process is timed, so it is C,
// which loads no C++ library.
#include <offload/OffloadAPI.h>
#include <stdbool.h>

static bool is_host(ol_device_handle_t device) {
  ol_platform_handle_t platform;
  if (olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform) != OL_SUCCESS)
    return false;
  ol_platform_backend_t backend;
  if (olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend) != OL_SUCCESS)
    return false;
  return backend == OL_PLATFORM_BACKEND_HOST;
}

// Returns whether to go on to the next device.
static bool look_for_host(ol_device_handle_t device, void *user_data) {
  bool *found = user_data;
  *found = is_host(device);
  return !*found;
}

int main(void) {
  if (olInit() != OL_SUCCESS)
    return 1;
  bool found = false;
  if (olIterateDevices(look_for_host, &found) != OL_SUCCESS)
    return 1;
  if (olShutDown() != OL_SUCCESS)
    return 1;
  return found ? 0 : 1;
}
