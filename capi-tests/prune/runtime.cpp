// Takes the place of HIP's runtime. For each bundle that is registered, it asks COMGR for the code
// of three GPUs as HIP would, and prints the size and a hash of what is found.
//
// It is built against AMD's COMGR or against ours.
#include <amd_comgr/amd_comgr.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "wrapper.h"

#define OK(call) require_success(call, #call)

namespace {

// HIP does not know a plain bundle's size, and shows COMGR this much of it.
constexpr size_t PLAIN_BYTES_SHOWN = 4096;
// HIP takes the 32 bits at this offset for a compressed bundle's size, whatever its version.
constexpr size_t COMPRESSED_SIZE_OFFSET = 8;

void require_success(amd_comgr_status_t status, const char *call) {
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    std::fprintf(stderr, "%s gave status %d\n", call, static_cast<int>(status));
    std::exit(1);
  }
}

amd_comgr_data_t make_data(amd_comgr_data_kind_t kind, const char *bytes, size_t size) {
  amd_comgr_data_t data;
  OK(amd_comgr_create_data(kind, &data));
  OK(amd_comgr_set_data(data, size, bytes));
  OK(amd_comgr_set_data_name(data, "bundle.hipfb"));
  return data;
}

// The bytes of the one code object in `set`. Empty if there is none.
std::string only_code_object(amd_comgr_data_set_t set) {
  size_t count = 0;
  OK(amd_comgr_action_data_count(set, AMD_COMGR_DATA_KIND_EXECUTABLE, &count));
  if (count == 0)
    return "";
  amd_comgr_data_t data;
  OK(amd_comgr_action_data_get_data(set, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &data));
  size_t size = 0;
  OK(amd_comgr_get_data(data, &size, nullptr));
  std::string code(size, '\0');
  OK(amd_comgr_get_data(data, &size, code.data()));
  OK(amd_comgr_release_data(data));
  return code;
}

std::string find_in_compressed(const char *bundle, const std::string &isa) {
  uint32_t size;
  std::memcpy(&size, bundle + COMPRESSED_SIZE_OFFSET, sizeof size);
  amd_comgr_data_t data = make_data(AMD_COMGR_DATA_KIND_OBJ_BUNDLE, bundle, size);
  amd_comgr_data_set_t input;
  OK(amd_comgr_create_data_set(&input));
  OK(amd_comgr_data_set_add(input, data));

  std::string id = "hipv4-" + isa;
  const char *ids[] = {id.c_str()};
  amd_comgr_action_info_t action;
  OK(amd_comgr_create_action_info(&action));
  OK(amd_comgr_action_info_set_bundle_entry_ids(action, ids, 1));

  amd_comgr_data_set_t output;
  OK(amd_comgr_create_data_set(&output));
  OK(amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, action, input, output));
  std::string code = only_code_object(output);

  OK(amd_comgr_destroy_data_set(output));
  OK(amd_comgr_destroy_action_info(action));
  OK(amd_comgr_destroy_data_set(input));
  OK(amd_comgr_release_data(data));
  return code;
}

std::string find_in_plain(const char *bundle, const std::string &isa) {
  amd_comgr_data_t data = make_data(AMD_COMGR_DATA_KIND_FATBIN, bundle, PLAIN_BYTES_SHOWN);
  amd_comgr_code_object_info_t query = {isa.c_str(), 0, 0};
  OK(amd_comgr_lookup_code_object(data, &query, 1));
  OK(amd_comgr_release_data(data));
  return std::string(bundle + query.offset, query.size);
}

void print_code(const char *bundle, const std::string &target) {
  std::string isa = "amdgcn-amd-amdhsa--" + target;
  bool is_compressed = std::string_view(bundle, 4) == "CCOB";
  std::string code = is_compressed ? find_in_compressed(bundle, isa) : find_in_plain(bundle, isa);
  if (!code.empty())
    std::printf("%s %zu bytes, %zx\n", target.c_str(), code.size(), std::hash<std::string>()(code));
}

} // namespace

extern "C" {

void **__hipRegisterFatBinary(const Wrapper *wrapper) {
  for (const char *target : {"gfx906", "gfx90a:xnack-", "gfx1100"})
    print_code(wrapper->bundle, target);
  static void *handle;
  return &handle;
}

// Clang's code refers to these too.
void __hipUnregisterFatBinary() {}
void __hipRegisterFunction() {}
void __hipRegisterVar() {}
void __hipPopCallConfiguration() {}
void hipLaunchKernel() {}
}
