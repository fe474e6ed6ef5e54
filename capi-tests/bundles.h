// Writing small bundles, for clients that need one that no fixture has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

inline std::string little_endian(uint64_t value, size_t width) {
  std::string bytes;
  for (size_t index = 0; index < width; index++) {
    bytes += char(value >> (8 * index));
  }
  return bytes;
}

inline std::string le16(uint16_t value) { return little_endian(value, sizeof value); }
inline std::string le32(uint32_t value) { return little_endian(value, sizeof value); }
inline std::string le64(uint64_t value) { return little_endian(value, sizeof value); }

struct TableRow {
  std::string id;
  uint64_t payload_size;
};

// The start of a plain bundle, whose payloads are to follow it in order and without gaps.
inline std::string bundle_table(const std::vector<TableRow> &rows) {
  // The payload's offset and size, and the length of the ID.
  constexpr size_t ROW_NUMBERS_SIZE = 3 * sizeof(uint64_t);

  std::string table = "__CLANG_OFFLOAD_BUNDLE__" + le64(rows.size());
  uint64_t offset = table.size();
  for (const TableRow &row : rows) {
    offset += ROW_NUMBERS_SIZE + row.id.size();
  }
  for (const TableRow &row : rows) {
    table += le64(offset) + le64(row.payload_size) + le64(row.id.size()) + row.id;
    offset += row.payload_size;
  }
  return table;
}

struct BundleEntry {
  std::string id;
  std::string payload;
};

inline std::string plain_bundle(const std::vector<BundleEntry> &entries) {
  std::vector<TableRow> rows;
  std::string payloads;
  for (const BundleEntry &entry : entries) {
    rows.push_back({entry.id, entry.payload.size()});
    payloads += entry.payload;
  }
  return bundle_table(rows) + payloads;
}
