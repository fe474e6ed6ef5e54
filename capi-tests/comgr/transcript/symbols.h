// The symbols of code objects: visiting, finding, placing and demangling them.
#pragma once

#include "common.h"

// A linked code object. It has the kernel `mirror`, and the zero-filled variable `launches`.
static Owned linked_code() { return Owned(KIND(EXECUTABLE), fixture("gfx1100.co")); }

static Owned unlinked_code() { return Owned(KIND(RELOCATABLE), fixture("gfx906.o")); }

// Where an address is in the file.
struct Place {
  amd_comgr_status_t status;
  uint64_t offset;
  uint64_t slice_size;
  bool is_zero_filled;
};

static Place place_of(Data code, uint64_t address) {
  Place place = {};
  place.status = amd_comgr_map_elf_virtual_address_to_code_object_offset(
      code, address, &place.offset, &place.slice_size, &place.is_zero_filled);
  return place;
}

CASE(visiting_symbols) {
  say("dynamic symbols", {symbols(linked_code())});
  say("static symbols", {digest(symbols(unlinked_code()))});
  say("symbols of bytes",
      {symbols(Owned(KIND(BYTES), "text")), symbols(Owned(KIND(EXECUTABLE), "text"))});
}

CASE(a_section_symbol_has_the_name_of_its_section) {
  say("section symbols", {symbols(Owned(KIND(RELOCATABLE), fixture("tiny.o")))});
}

CASE(finding_a_symbol) {
  Owned code = linked_code();
  amd_comgr_symbol_t symbol = find_symbol(code, "launches");
  say("symbol", {describe(symbol), amd_comgr_symbol_lookup(code, "absent", &symbol)});
}

CASE_IF(may_crash, an_earlier_symbol_and_the_null_one) {
  Owned code = linked_code();
  amd_comgr_symbol_t earlier = find_symbol(code, "mirror");
  find_symbol(code, "launches");
  uint64_t size;
  say_crashes(
      "earlier symbol, and symbol 0",
      {describe(earlier), amd_comgr_symbol_get_info({0}, AMD_COMGR_SYMBOL_INFO_SIZE, &size)});
}

CASE(listing_mangled_names) {
  say("mangled names", {mangled_names(linked_code()), mangled_names(unlinked_code())});
}

CASE(mapping_addresses_to_the_file) {
  constexpr uint64_t IN_NO_SEGMENT = 1 << 30;
  Owned code = linked_code();
  Text places;
  Text slice_sizes;
  for (const char *name : {"mirror", "launches"}) {
    auto start = symbol_info<uint64_t>(find_symbol(code, name), AMD_COMGR_SYMBOL_INFO_VALUE);
    Place second_byte = place_of(code, start + 1);
    OK(second_byte.status);
    places += text(second_byte.offset) + "/" + text(second_byte.is_zero_filled) + " ";
    places += text(place_of(code, IN_NO_SEGMENT).status);
    slice_sizes += text(second_byte.slice_size) + " ";
  }
  say("addresses", {places});
  say_differs("slice sizes", {slice_sizes});
}

CASE(demangling) {
  const Text names[] = {"_Z5scaleIfEvPT_S0_.kd", "_Z1fILj8EEvDv4_f", "plain", Text("_Z1fi") + '\0'};
  for (const Text &name : names) {
    Data demangled;
    OK(amd_comgr_demangle_symbol_name(Owned(KIND(BYTES), name), &demangled));
    say("demangle", {content(demangled)});
    OK(amd_comgr_release_data(demangled));
  }
}
