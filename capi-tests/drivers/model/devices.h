// The two pretend GPUs behind each driver double, and what every call to them must observe.
//
// The model aborts when one of the drivers' documented rules is broken. Its variables and functions
// are `static`, not `inline`: the loader would share inline ones between the two doubles.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <mutex>

#include "../../check.h"

namespace model {

// Both drivers use these numbers. Each double asserts that against its declarations.
enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  NO_MEMORY = 2,
  NOT_STARTED = 3,
  BAD_IMAGE = 200,
  NOT_FOUND = 500,
  NOT_READY = 600,
};

constexpr char ERROR_TEXT[] = "the double's text";

// The properties of each GPU, which tests/suite/devices.rs expects back. No two are alike, so that
// asking for the wrong one shows.
constexpr int DEVICE_COUNT = 2;
constexpr size_t MEMORY_BYTES = size_t(8) << 30;
constexpr int MAX_GROUP_SIZE = 1000;
constexpr int MAX_GROUP_SIZE_X = 1001;
constexpr int MAX_GROUP_SIZE_Y = 1002;
constexpr int MAX_GROUP_SIZE_Z = 1003;
constexpr int MAX_GROUPS_X = 10;
constexpr int MAX_GROUPS_Y = 100;
constexpr int MAX_GROUPS_Z = 2000;
constexpr int SHARED_MEMORY_BYTES = 48 * 1024;
constexpr int CLOCK_KHZ = 1'500'000;
constexpr int MEMORY_CLOCK_KHZ = 900'000;
constexpr int COMPUTE_UNITS = 80;
constexpr int SUGGESTED_GROUP_SIZE = 256;
constexpr int RESIDENT_ITEMS_PER_UNIT = 2048;

// In place of a device's number.
constexpr int HOST = -1;

// Never destroyed, since the library's threads may still call in while the process exits.
template <typename T> static T &immortal() { return *new T; }

static auto &mutex = immortal<std::recursive_mutex>();
// The process that started the driver. A forked child can neither use it nor start it again.
static pid_t started_in = 0;
static thread_local int current_device = HOST;

// Locks the model for one call, which needs a device to be current on its own thread. Only the
// start and the queries about devices do without.
[[nodiscard]] static std::unique_lock<std::recursive_mutex> enter_call() {
  std::unique_lock lock(mutex);
  CHECK(started_in != 0);
  CHECK(current_device != HOST);
  return lock;
}

// Fails if the variable DOUBLE_IS_BROKEN is set, as a driver does when it finds no GPU.
static Status start() {
  if (std::getenv("DOUBLE_IS_BROKEN")) {
    return INVALID_VALUE;
  }
  if (started_in == 0) {
    started_in = getpid();
  }
  return started_in == getpid() ? SUCCESS : NOT_STARTED;
}

} // namespace model
