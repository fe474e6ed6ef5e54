// Starts the runtime, asks each device for its name and shuts down. The whole process is timed, so
// it is C, which loads no C++ library.
#include <offload/OffloadAPI.h>
#include <stdbool.h>

// Returns whether to go on to the next device.
static bool count_if_named(ol_device_handle_t device, void *user_data) {
  int *count = user_data;
  char name[256];
  if (olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name) == OL_SUCCESS)
    ++*count;
  return true;
}

int main(void) {
  if (olInit() != OL_SUCCESS)
    return 1;
  int count = 0;
  if (olIterateDevices(count_if_named, &count) != OL_SUCCESS)
    return 1;
  if (olShutDown() != OL_SUCCESS)
    return 1;
  return count > 0 ? 0 : 1;
}
