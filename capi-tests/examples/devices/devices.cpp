// Prints the name of every device.
#include <offload/OffloadAPI.h>

#include <iostream>
#include <string>

static bool print_name(ol_device_handle_t device, void *) {
  size_t size;
  if (olGetDeviceInfoSize(device, OL_DEVICE_INFO_NAME, &size) != OL_SUCCESS)
    return false;
  std::string name(size, '\0');
  if (olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, size, &name[0]) != OL_SUCCESS)
    return false;
  std::cout << "device: " << name.c_str() << '\n';
  return true;
}

int main() {
  if (ol_result_t error = olInit()) {
    std::cerr << error->Details << '\n';
    return 1;
  }
  olIterateDevices(print_name, nullptr);
  olShutDown();
}
