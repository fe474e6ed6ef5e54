// Writing code objects that have only a header and notes, and the MessagePack that goes in a note.
#pragma once

#include <elf.h>

#include "common.h"

// The numbers of LLVM's AMDGPU back end.
namespace amdgpu {

constexpr uint16_t MACHINE = 224;

// For `e_ident[EI_OSABI]`.
enum Os : uint8_t { NO_OS = 0, HSA = 64, PAL = 65, MESA = 66 };

// The version of the code object, as `e_ident[EI_ABIVERSION]` has it.
enum Version : uint8_t { V2 = 0, V3 = 1, V4 = 2, V5 = 3, V6 = 4 };

// For `e_flags`: one processor, and its features.
constexpr uint32_t GFX906 = 0x2f;
constexpr uint32_t GFX1030 = 0x36;
constexpr uint32_t GFX90A = 0x3f;
constexpr uint32_t DROPPED_GFX940 = 0x40;
constexpr uint32_t GFX1100 = 0x41;
constexpr uint32_t GFX9_GENERIC = 0x51;
constexpr uint32_t V3_XNACK_ON = 0x100;
constexpr uint32_t XNACK_ANY = 0x100;
constexpr uint32_t XNACK_OFF = 0x200;
constexpr uint32_t XNACK_ON = 0x300;
constexpr uint32_t SRAMECC_ANY = 0x400;
constexpr uint32_t SRAMECC_ON = 0xc00;
constexpr uint32_t GENERIC_VERSION_1 = 0x1000000;

// The types of notes. Only version 2 has the first three.
enum NoteType : uint32_t { VERSION_NOTE = 1, ISA_NOTE = 3, YAML_NOTE = 10, MSGPACK_NOTE = 32 };

} // namespace amdgpu

constexpr size_t NOTE_ALIGNMENT = 4;

inline Text padded_for_note(Text bytes) {
  while (bytes.size() % NOTE_ALIGNMENT != 0) {
    bytes += '\0';
  }
  return bytes;
}

inline Text note(const Text &owner, amdgpu::NoteType type, const Text &content) {
  Text name = owner + '\0';
  Text header = le32(name.size()) + le32(content.size()) + le32(type);
  return header + padded_for_note(name) + padded_for_note(content);
}

inline Text msgpack_note(const Text &content) {
  return note("AMDGPU", amdgpu::MSGPACK_NOTE, content);
}

template <typename Struct> Text bytes_of(const Struct &value) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "code objects are little-endian");
  return Text(reinterpret_cast<const char *>(&value), sizeof value);
}

// An ELF header, and one segment that holds the notes.
inline Text code_object(const Text &notes, amdgpu::Version version = amdgpu::V5,
                        uint32_t flags = amdgpu::GFX906, amdgpu::Os os = amdgpu::HSA) {
  Elf64_Ehdr header = {};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_ident[EI_OSABI] = os;
  header.e_ident[EI_ABIVERSION] = version;
  header.e_type = ET_DYN;
  header.e_machine = amdgpu::MACHINE;
  header.e_version = EV_CURRENT;
  header.e_phoff = sizeof(Elf64_Ehdr);
  header.e_flags = flags;
  header.e_ehsize = sizeof(Elf64_Ehdr);
  header.e_phentsize = sizeof(Elf64_Phdr);
  header.e_phnum = 1;
  header.e_shentsize = sizeof(Elf64_Shdr);

  Elf64_Phdr segment = {};
  segment.p_type = PT_NOTE;
  segment.p_flags = PF_R;
  segment.p_offset = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  segment.p_filesz = notes.size();
  segment.p_memsz = notes.size();
  segment.p_align = NOTE_ALIGNMENT;

  return bytes_of(header) + bytes_of(segment) + notes;
}

// Each name is that of the format in MessagePack's specification. Its numbers are big-endian.
namespace msgpack {

inline const Text NIL = "\xc0";
inline const Text FALSE = "\xc2";
inline const Text TRUE = "\xc3";

// For -32 to 127.
inline Text fixint(int8_t value) { return Text(1, value); }
inline Text int8(int8_t value) { return "\xd0" + Text(1, value); }

inline Text big_endian(uint64_t value, size_t width) {
  Text bytes = little_endian(value, width);
  return Text(bytes.rbegin(), bytes.rend());
}

inline Text uint16(uint16_t value) { return "\xcd" + big_endian(value, sizeof value); }

inline Text float64(double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return "\xcb" + big_endian(bits, sizeof bits);
}

inline Text fixstr(const Text &value) { return char(0xa0 + value.size()) + value; }
inline Text bin8(const Text &value) { return "\xc4" + Text(1, value.size()) + value; }
inline Text fixext1(char type, char value) { return "\xd4" + Text{type, value}; }

// These give only the header. The items, or the keys and values in turn, are to follow.
inline Text fixarray(size_t count) { return Text(1, 0x90 + count); }
inline Text fixmap(size_t count) { return Text(1, 0x80 + count); }
inline Text map32(uint32_t count) { return "\xdf" + big_endian(count, sizeof count); }

} // namespace msgpack
