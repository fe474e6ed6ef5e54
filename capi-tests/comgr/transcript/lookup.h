// amd_comgr_lookup_code_object, which finds entries in a plain bundle without copying them.
#pragma once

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
  std::vector<Text> isas = {"amdgcn-amd-amdhsa-unknown-gfx1100", AMD + "gfx941:xnack+",
                            AMD + "gfx941"};
  say("look up odd names", {look_up(KIND(FATBIN), odd_bundle(), isas)});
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
