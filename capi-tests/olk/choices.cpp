// What each C call chooses from some files, for each GPU: choices FILE...
//
// It prints a line of JSON for each GPU and file.
#include <offloadkit.h>

#include <iostream>

#include "../ol/client.h"

static std::string target_of(ol_device_handle_t device) {
  char target[128];
  size_t size = sizeof target;
  CHECK(olk_device_target(device, target, &size) == OLK_SUCCESS);
  return target;
}

static std::string one_entry(olk_binary_t binary, const std::string &target) {
  size_t index = 0;
  olk_status_t status = olk_select_entry(binary, OLK_ANY_BUNDLE, target.c_str(), &index);
  CHECK(status == OLK_SUCCESS || status == OLK_NOT_FOUND);
  return status == OLK_SUCCESS ? std::to_string(index) : "null";
}

static std::string all_entries(olk_binary_t binary, const std::string &target) {
  size_t count = 0;
  if (olk_select_all(binary, target.c_str(), nullptr, &count) == OLK_NOT_FOUND) {
    return "[]";
  }
  std::vector<size_t> indices(count);
  CHECK(olk_select_all(binary, target.c_str(), indices.data(), &count) == OLK_SUCCESS);
  std::string list;
  for (size_t index : indices) {
    list += (list.empty() ? "" : ",") + std::to_string(index);
  }
  return "[" + list + "]";
}

static void report(ol_device_handle_t device, const std::string &path) {
  std::string content = read_file(path);
  std::string target = target_of(device);
  olk_binary_t binary;
  CHECK(olk_open_memory(content.data(), content.size(), &binary) == OLK_SUCCESS);
  bool is_valid = false;
  OK(olIsValidBinary(device, content.data(), content.size(), &is_valid));

  std::cout << R"({"file": ")" << path << R"(", "target": ")" << target << '"';
  std::cout << R"(, "entry": )" << one_entry(binary, target);
  std::cout << R"(, "all": )" << all_entries(binary, target);
  std::cout << R"(, "is_valid": )" << std::boolalpha << is_valid << "}\n";
  CHECK(olk_close(binary) == OLK_SUCCESS);
}

int main(int argc, char **argv) {
  OK(olInit());
  for (auto backend : {OL_PLATFORM_BACKEND_CUDA, OL_PLATFORM_BACKEND_AMDGPU}) {
    for (ol_device_handle_t device : devices_of(backend)) {
      for (int argument = 1; argument < argc; argument++) {
        report(device, argv[argument]);
      }
    }
  }
  OK(olShutDown());
}
