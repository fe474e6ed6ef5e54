// amd_comgr_lookup_code_object, which finds entries in a plain bundle without copying them.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "common.h"

static const std::vector<Text> USUAL_ISAS = {
    AMD + "gfx90a:sramecc+:xnack+", AMD + "gfx90a", AMD + "gfx1100", AMD + "gfx900",
    AMD + "gfx9-generic",
};

// `offset+size` for each ISA.
static Text look_up(amd_comgr_data_kind_t kind, const Text &bytes,
                    const std::vector<Text> &isas = USUAL_ISAS) {
  // Not zero, since zero is the answer for an ISA that is absent.
  constexpr size_t UNSET = 1;
  std::vector<amd_comgr_code_object_info_t> queries;
  for (const Text &isa : isas) {
    queries.push_back({isa.c_str(), UNSET, UNSET});
  }

  Owned data(kind, bytes);
  amd_comgr_status_t status = amd_comgr_lookup_code_object(data, queries.data(), queries.size());
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    return text(status);
  }
  Text places;
  for (const amd_comgr_code_object_info_t &query : queries) {
    places += text(query.offset) + "+" + text(query.size) + " ";
  }
  return places;
}

// HIP does not know a bundle's size, and passes only its first page.
CASE(looking_up_in_the_start_of_a_bundle) {
  constexpr size_t FIRST_PAGE = 4096;
  Text start = fixture("plain.hipfb").substr(0, FIRST_PAGE);
  say("look up in a prefix", {look_up(KIND(FATBIN), start)});
}

CASE(looking_up_in_each_kind_of_data) {
  Text plain = fixture("plain.hipfb");
  Text code = fixture("gfx1100.co");
  say("look up in bytes", {look_up(KIND(BYTES), plain), look_up(KIND(BYTES), code)});
  say("look up in a code object", {look_up(KIND(EXECUTABLE), code)});
  say("look up in the wrong kind", {look_up(KIND(FATBIN), code), look_up(KIND(BC), plain)});
  say("look up compressed", {look_up(KIND(FATBIN), fixture("sample.hipfb"))});
}

CASE(looking_up_in_a_cut_table) {
  constexpr size_t JUST_PAST_THE_ROW_OF_GFX1100 = 150;
  Text cut = fixture("plain.hipfb").substr(0, JUST_PAST_THE_ROW_OF_GFX1100);
  say("look up in a cut table", {look_up(KIND(FATBIN), cut), look_up(KIND(BYTES), "short")});
  say("look up only as far as needed", {look_up(KIND(FATBIN), cut, {AMD + "gfx1100"})});
}

CASE(looking_up_odd_names) {
  say("look up odd names", {look_up(KIND(FATBIN), odd_bundle(), {AMD + "gfx941"})});
}

CASE(looking_up_in_the_spellings_that_unbundling_takes) {
  const Text with_environment = "amdgcn-amd-amdhsa-unknown-gfx1100";
  Text bundle = plain_bundle({{"hip-" + with_environment, "code"}});
  say_differs("look up a stored environment", {look_up(KIND(FATBIN), bundle, {AMD + "gfx1100"})});
  for (const Text &isa : {with_environment, AMD + "gfx900", AMD + "gfx941:xnack+"}) {
    say_differs("look up " + isa, {look_up(KIND(FATBIN), odd_bundle(), {isa})});
  }
}

// Where the code for gfx1100 is, in the first `size` bytes of a bundle's file.
static Text look_up_in_slice(uint64_t size) {
  int file = open((fixtures + "/plain.hipfb").c_str(), O_RDONLY);
  Owned slice(KIND(FATBIN), "");
  OK(amd_comgr_set_data_from_file_slice(slice, file, 0, size));
  close(file);

  const Text isa = AMD + "gfx1100";
  amd_comgr_code_object_info_t query = {isa.c_str(), 0, 0};
  Text status = text(amd_comgr_lookup_code_object(slice, &query, 1));
  return status + " " + text(query.offset) + "+" + text(query.size);
}

CASE(looking_up_in_a_file_slice) {
  constexpr uint64_t PAST_THE_FILE = 1 << 20;
  constexpr uint64_t INSIDE_THE_CODE = 5000;
  say("look up in a slice longer than its file", {look_up_in_slice(PAST_THE_FILE)});
  say_differs("look up code that ends past its slice", {look_up_in_slice(INSIDE_THE_CODE)});
}

CASE(looking_up_one_entry_twice) {
  std::vector<Text> isas = {AMD + "gfx1100", AMD + "gfx1100"};
  say_differs("look up one entry twice", {look_up(KIND(FATBIN), fixture("plain.hipfb"), isas)});
}

CASE(looking_up_in_a_later_bundle) {
  Text both = fixture("plain.hipfb") + odd_bundle();
  std::vector<Text> isas = {AMD + "gfx1100", AMD + "gfx941"};
  say_differs("look up in a later bundle", {look_up(KIND(FATBIN), both, isas)});
}
