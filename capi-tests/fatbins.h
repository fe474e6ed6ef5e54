// Reading NVIDIA's fatbins, for the doubles of its driver and runtime. They share no code with the
// product's reader.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "check.h"

namespace fatbins {

constexpr uint32_t MAGIC = 0xba55ed50;
constexpr uint32_t WRAPPER_MAGIC = 0x466243b1;
constexpr uint32_t WRAPPER_VERSION_PLAIN = 1;
constexpr uint32_t WRAPPER_VERSION_DEVICE_LINK = 2;

constexpr uint16_t KIND_PTX = 1;
constexpr uint16_t KIND_CUBIN = 2;
constexpr uint64_t FLAG_LZ4 = 0x2000;
constexpr uint64_t FLAG_ZSTD = 0x8000;
constexpr uint64_t FLAG_SUFFIX_A = 0x100000;

// How a CUDA program hands a fatbin to the runtime.
struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const char *fatbin;
  // After a device link, the fatbins that went into it, up to a null pointer.
  const char **relocatable;
};

struct Header {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t payload_size;
  uint32_t compressed_size;
  uint32_t unused[2];
  uint32_t sm_number;
  uint32_t name[2];
  uint64_t flags;
  uint64_t reserved;
  uint64_t expanded_size;
};

struct Entry {
  EntryHeader header;
  // The whole header, and then the payload.
  std::string_view stored;

  std::string_view payload() const { return stored.substr(header.header_size); }
};

// Compares byte by byte, since `image` may be a shorter string.
inline bool is_fatbin(const void *image) {
  const char *magic = reinterpret_cast<const char *>(&MAGIC);
  return std::strncmp(static_cast<const char *>(image), magic, sizeof MAGIC) == 0;
}

inline const Header &header_of(const char *fatbin) {
  CHECK(is_fatbin(fatbin));
  CHECK(reinterpret_cast<uintptr_t>(fatbin) % alignof(Header) == 0);
  return *reinterpret_cast<const Header *>(fatbin);
}

inline std::string_view whole(const char *fatbin) {
  const Header &header = header_of(fatbin);
  return {fatbin, header.header_size + header.entries_size};
}

inline std::vector<Entry> entries_of(const char *fatbin) {
  std::string_view rest = whole(fatbin).substr(header_of(fatbin).header_size);
  std::vector<Entry> entries;
  while (!rest.empty()) {
    EntryHeader header;
    CHECK(rest.copy(reinterpret_cast<char *>(&header), sizeof header) == sizeof header);
    size_t size = header.header_size + header.payload_size;
    CHECK(sizeof header <= size && size <= rest.size());
    entries.push_back({header, rest.substr(0, size)});
    rest.remove_prefix(size);
  }
  return entries;
}

} // namespace fatbins
