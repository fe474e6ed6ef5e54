// Takes the place of HIP's runtime on a host that has no COMGR. For each plain bundle that is
// registered, it prints the target, size and a hash of every GPU's entry.
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "../check.h"
#include "wrapper.h"

namespace {

constexpr std::string_view MAGIC = "__CLANG_OFFLOAD_BUNDLE__";

uint64_t take_number(const char *&position) {
  uint64_t number;
  std::memcpy(&number, position, sizeof number);
  position += sizeof number;
  return number;
}

} // namespace

extern "C" void **__hipRegisterFatBinary(const Wrapper *wrapper) {
  CHECK(std::string_view(wrapper->bundle, MAGIC.size()) == MAGIC);
  const char *position = wrapper->bundle + MAGIC.size();
  for (uint64_t count = take_number(position); count > 0; count--) {
    uint64_t offset = take_number(position);
    uint64_t size = take_number(position);
    uint64_t id_size = take_number(position);
    std::string id(position, id_size);
    position += id_size;

    size_t target = id.find("gfx");
    if (target != std::string::npos) {
      std::string_view code(wrapper->bundle + offset, size);
      size_t hash = std::hash<std::string_view>()(code);
      std::printf("%s %zu bytes, %zx\n", id.c_str() + target, code.size(), hash);
    }
  }
  static void *handle;
  return &handle;
}
