// Takes the place of HIP's runtime, and prints the code that AMD's COMGR finds in each bundle that
// is registered.
#include <cstring>

#include "../comgr/client.h"

extern "C" {
void **__hipRegisterFatBinary(const char *const *wrapper) {
  const char *bundle = wrapper[1];
  for (Text target : {"gfx906", "gfx90a:xnack-", "gfx1100"}) {
    Text found, isa = AMD + target;
    if (std::memcmp(bundle, "CCOB", 4) == 0) {
      uint32_t size;
      std::memcpy(&size, bundle + 8, sizeof size);
      found = unbundle({bundle, size}, {"hipv4-" + isa});
      found = found.substr(found.rfind('=') + 1);
    } else {
      amd_comgr_code_object_info_t query = {isa.c_str(), 0, 0};
      OK(amd_comgr_lookup_code_object(Owned(KIND(FATBIN), {bundle, 4096}), &query, 1));
      found = digest({bundle + query.offset, query.size});
    }
    if (found != digest(""))
      std::printf("%s %s\n", target.c_str(), found.c_str());
  }
  static void *handle;
  return &handle;
}
void __hipUnregisterFatBinary() {}
void __hipRegisterFunction() {}
void __hipRegisterVar() {}
void __hipPopCallConfiguration() {}
void hipLaunchKernel() {}
}
