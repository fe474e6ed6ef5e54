// One translation unit of the file to be pruned, for any C++ compiler. It carries the file FATBIN
// the way that nvcc does after a device link: once in each of its two sections.
#include "../fatbins.h"
#include "unit.h"

#define CONTENT ".incbin \"" FATBIN "\"\n"
#define EMBED(section, label)                                                                      \
  asm(BEGIN_SECTION(section) ".balign 8\n" label ":\n" CONTENT END_SECTION)

// Real files have fatbins that nothing refers to.
EMBED(".nv_fatbin", "unreferenced");
EMBED(".nv_fatbin", "linked");
EMBED("__nv_relfatbin", "relocatable");

extern "C" {
HIDDEN extern const char linked[];
HIDDEN extern const char relocatable[];
void **__cudaRegisterFatBinary(const fatbins::Wrapper *wrapper);
}

namespace {

using namespace fatbins;

const char *link_inputs[2];

// Without the stated alignment, GCC would put padding between the wrappers.
[[gnu::section(".nvFatBinSegment"), gnu::aligned(8)]]
Wrapper input_wrapper = {WRAPPER_MAGIC, WRAPPER_VERSION_PLAIN, relocatable, nullptr};

[[gnu::section(".nvFatBinSegment"), gnu::aligned(8)]]
Wrapper link_wrapper = {WRAPPER_MAGIC, WRAPPER_VERSION_DEVICE_LINK, linked, link_inputs};

[[gnu::constructor]] void register_fatbins() {
  link_inputs[0] = input_wrapper.fatbin;
  __cudaRegisterFatBinary(&link_wrapper);
}

} // namespace

#ifdef USED_BY_CODE
const char *NUMBERED(fatbin_for_the_driver)() { return linked; }
#endif
#ifdef USED_BY_DATA
const char *NUMBERED(fatbin_for_the_driver) = linked;
#endif
