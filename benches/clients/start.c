// Starts the runtime, finds the host device and shuts down.
#include <offload/OffloadAPI.h>
#include <stdbool.h>

static bool find_host(ol_device_handle_t device, void *found) {
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  *(bool *)found =
      !olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform) &&
      !olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend) &&
      backend == OL_PLATFORM_BACKEND_HOST;
  return !*(bool *)found;
}

int main(void) {
  bool found = false;
  return olInit() || olIterateDevices(find_host, &found) || olShutDown() || !found;
}
