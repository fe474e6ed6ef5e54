// How a HIP program hands a bundle to the runtime.
#pragma once

#include <cstdint>

constexpr uint32_t WRAPPER_MAGIC = 0x48495046;
constexpr uint32_t WRAPPER_VERSION = 1;

struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const char *bundle;
  const void *unused;
};

extern "C" void **__hipRegisterFatBinary(const Wrapper *wrapper);
