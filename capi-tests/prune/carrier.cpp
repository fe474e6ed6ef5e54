// One translation unit of the file to be pruned, for any C++ compiler. It carries the file BUNDLE
// the way that clang carries device code: in .hip_fatbin, behind a wrapper that is registered when
// the program starts.
#include "unit.h"
#include "wrapper.h"

#define QUOTE(text) #text
#define QUOTE_EXPANDED(text) QUOTE(text)
#define SYMBOL QUOTE_EXPANDED(NUMBERED(bundle))

// clang-format off
asm(BEGIN_SECTION(".hip_fatbin")
    ".balign 4096\n" SYMBOL ":\n"
    ".incbin \"" BUNDLE "\"\n"
#ifndef _WIN32
    ".type " SYMBOL ", %object\n"
    ".size " SYMBOL ", . - " SYMBOL "\n"
#endif
    END_SECTION);
// clang-format on

#ifdef GLOBAL_SYMBOL
// As with -fgpu-rdc, a library's loader then finds the bundle through the symbol's value.
asm(".globl " SYMBOL);
#endif

extern "C" const char NUMBERED(bundle)[];

namespace {

// Without the stated alignment, GCC would put padding between the units' wrappers.
[[gnu::section(".hipFatBinSegment"), gnu::aligned(8)]]
const Wrapper wrapper = {WRAPPER_MAGIC, WRAPPER_VERSION, NUMBERED(bundle), nullptr};

[[gnu::constructor]] void register_bundle() { __hipRegisterFatBinary(&wrapper); }

} // namespace
