// Takes the place of CUDA's runtime. For each fatbin that is registered, and each that went into
// its device link, it prints the target, kind, size and a hash of every entry as it is stored.
#include <cstdio>
#include <functional>

#include "../fatbins.h"

namespace {

void print_entries(const char *fatbin) {
  std::puts("fatbin");
  for (const fatbins::Entry &entry : fatbins::entries_of(fatbin)) {
    size_t hash = std::hash<std::string_view>()(entry.stored);
    std::printf("sm_%u kind %u, %zu bytes, %zx\n", entry.header.sm_number, entry.header.kind,
                entry.stored.size(), hash);
  }
}

} // namespace

extern "C" {

void **__cudaRegisterFatBinary(const fatbins::Wrapper *wrapper) {
  CHECK(wrapper->magic == fatbins::WRAPPER_MAGIC);
  print_entries(wrapper->fatbin);
  if (wrapper->version == fatbins::WRAPPER_VERSION_DEVICE_LINK) {
    for (const char **next = wrapper->relocatable; *next; next++) {
      std::puts("linked from");
      print_entries(*next);
    }
  }
  static void *handle;
  return &handle;
}

// nvcc's code refers to these too.
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
void __cudaPopCallConfiguration() {}
void __cudaGetKernel() {}
void __cudaLaunchKernel() {}
}
