// Allocating, pinning, copying and filling. All memory is really the host's, so the model keeps
// track of what kind each range is meant to be.
#pragma once

#include <algorithm>
#include <cstring>

#include "streams.h"

namespace model {

enum class Memory { PAGEABLE, PINNED, DEVICE, MANAGED };

struct Range {
  size_t size;
  Memory kind;
  int device;
};

// By their first byte. Any other memory is pageable.
static auto &ranges = immortal<std::map<const char *, Range>>();

// A variable's address has this bit set, so that the CPU faults on it as it would on a real GPU's.
constexpr uintptr_t OUT_OF_REACH = uintptr_t(1) << 54;

static void *hide(void *address) {
  return reinterpret_cast<void *>(uintptr_t(address) | OUT_OF_REACH);
}

static void *reveal(const void *address) {
  return reinterpret_cast<void *>(uintptr_t(address) & ~OUT_OF_REACH);
}

static void add_range(const void *start, size_t size, Memory kind) {
  ranges[static_cast<const char *>(start)] = {size, kind, current_device};
}

static void remove_range(const void *start) {
  CHECK(ranges.erase(static_cast<const char *>(start)) == 1);
}

// The range that `address` is in. If it is a known one, all `size` bytes must be in it.
static Range range_of(const void *address, size_t size = 1) {
  const Range pageable = {size, Memory::PAGEABLE, HOST};
  const char *first = static_cast<const char *>(address);
  auto next = ranges.upper_bound(first);
  if (next == ranges.begin()) {
    return pageable;
  }
  const auto &[start, range] = *std::prev(next);
  const char *end = start + range.size;
  if (first >= end) {
    return pageable;
  }
  CHECK(first + size <= end);
  return range;
}

// An `Address` is a pointer or, for CUDA, a number.
template <typename Address> static Status allocate(Address *out, size_t size, Memory kind) {
  constexpr size_t ALIGNMENT = 256;
  auto call = enter_call();
  if (size > MEMORY_BYTES) {
    return NO_MEMORY;
  }
  size_t rounded_size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  void *block = std::aligned_alloc(ALIGNMENT, rounded_size);
  add_range(block, size, kind);
  *out = reinterpret_cast<Address>(block);
  return SUCCESS;
}

// Like the real drivers, this first waits for the whole device.
static Status release(void *block) {
  synchronize_device();
  remove_range(block);
  std::free(block);
  return SUCCESS;
}

static Status free_pinned(void *block) {
  auto call = enter_call();
  CHECK(range_of(block).kind == Memory::PINNED);
  return release(block);
}

static Status free_device_or_managed(void *block) {
  auto call = enter_call();
  CHECK(range_of(block).kind != Memory::PINNED);
  return release(block);
}

static Status pin(void *start, size_t size) {
  auto call = enter_call();
  const char *last = static_cast<char *>(start) + size - 1;
  CHECK(range_of(start).kind == Memory::PAGEABLE);
  CHECK(range_of(last).kind == Memory::PAGEABLE);
  add_range(start, size, Memory::PINNED);
  return SUCCESS;
}

static Status unpin(void *start) {
  auto call = enter_call();
  remove_range(start);
  return SUCCESS;
}

// `side` is a device's number, or `HOST`.
static bool can_reach(int side, const Range &range) {
  switch (range.kind) {
  case Memory::PAGEABLE:
    return side == HOST;
  case Memory::DEVICE:
    return side == range.device;
  default:
    return true;
  }
}

static Status find_owner(void *device, const void *address) {
  auto call = enter_call();
  Range range = range_of(address);
  *static_cast<int *>(device) = range.device;
  return range.kind == Memory::PAGEABLE ? INVALID_VALUE : SUCCESS;
}

// Pageable memory is read, and written, before the call returns. Other memory is not. No driver
// promises that, and with the variable DOUBLE_READS_LATE it is read only when the copy runs.
static Status copy(void *to, int to_side, const void *from, int from_side, size_t size,
                   void *stream) {
  auto call = enter_call();
  Range target = range_of(to, size);
  Range source = range_of(from, size);
  CHECK(can_reach(to_side, target));
  CHECK(can_reach(from_side, source));

  if (source.kind == Memory::PAGEABLE && !std::getenv("DOUBLE_READS_LATE")) {
    std::string staged(static_cast<const char *>(from), size);
    enqueue(stream, [=] { std::memcpy(reveal(to), staged.data(), size); });
  } else {
    enqueue(stream, [=] { std::memcpy(reveal(to), reveal(from), size); });
  }
  if (target.kind == Memory::PAGEABLE) {
    return synchronize_stream(stream);
  }
  return SUCCESS;
}

// It is left as work, so that a test can see that the driver was asked.
static Status prefetch(const void *start, size_t size, int side, void *stream) {
  auto call = enter_call();
  CHECK(size > 0);
  CHECK(range_of(start, size).kind == Memory::MANAGED);
  CHECK(side == HOST || side == current_device);
  enqueue(stream, [] {});
  return SUCCESS;
}

template <typename T> static Status fill(void *to, T value, size_t count, void *stream) {
  auto call = enter_call();
  CHECK(uintptr_t(to) % sizeof(T) == 0);
  Range target = range_of(to, count * sizeof(T));
  CHECK(can_reach(current_device, target));
  enqueue(stream, [=] { std::fill_n(static_cast<T *>(reveal(to)), count, value); });
  return SUCCESS;
}

} // namespace model
