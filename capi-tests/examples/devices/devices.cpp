// Prints the name of every device.
#include <offload/OffloadAPI.h>

#include <iostream>
#include <vector>

// Returns whether to go on to the next device.
static bool print_name(ol_device_handle_t device, void * /*user_data*/) {
  // The size counts the NUL.
  size_t size;
  if (olGetDeviceInfoSize(device, OL_DEVICE_INFO_NAME, &size) != OL_SUCCESS)
    return false;
  std::vector<char> name(size);
  if (olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, size, name.data()) != OL_SUCCESS)
    return false;
  std::cout << "device: " << name.data() << '\n';
  return true;
}

int main() {
  ol_result_t error = olInit();
  if (error != OL_SUCCESS) {
    std::cerr << error->Details << '\n';
    return 1;
  }
  olIterateDevices(print_name, nullptr);
  olShutDown();
}
