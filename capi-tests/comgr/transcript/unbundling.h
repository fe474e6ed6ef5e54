// The action that takes entries out of bundles.
#pragma once

#include "common.h"

static const std::vector<Text> USUAL_IDS = {
    hip_id("gfx1100"),                          // Is there as it is.
    "openmp-" + AMD + "gfx90a:sramecc+:xnack-", // Another offload kind, and more features.
    hip_id("gfx90a"),                           // Fewer features than any entry has.
    hip_id("gfx900"),                           // Only generic code would serve it.
};

static Text cut_in_its_compressed_stream() {
  constexpr size_t INSIDE_THE_STREAM = 500;
  return fixture("sample.hipfb").substr(0, INSIDE_THE_STREAM);
}

// Unbundles with logging on, and says how each log is named and how it begins.
static void say_logs(const Text &label, const Text &bundle) {
  Action action;
  OK(amd_comgr_action_info_set_logging(action.info, true));
  OK(amd_comgr_data_set_add(action.input, Owned(KIND(OBJ_BUNDLE), bundle)));
  action.ask_for(USUAL_IDS);
  action.run(AMD_COMGR_ACTION_UNBUNDLE);

  // The rest of a complaint is in each library's own words.
  const size_t shared_length = std::strlen("Unbundle Error:");
  for (const Output &log : action.outputs(KIND(LOG))) {
    say(label, {log.name, " ", log.content.substr(0, shared_length)});
  }
}

CASE(unbundling_each_container) {
  say("unbundle plain", {unbundle(fixture("plain.hipfb"), USUAL_IDS)});
  say("unbundle compressed", {unbundle(fixture("sample.hipfb"), USUAL_IDS)});

  std::vector<Text> hip_and_hcc = {hip_id("gfx1100"), "hcc-" + AMD + "gfx1100"};
  say("unbundle bitcode", {unbundle(odd_bundle(), hip_and_hcc, KIND(BC_BUNDLE))});
  say("unbundle object", {unbundle(fixture("tiny.o"), {hip_id("gfx906")})});

  std::vector<Text> present_and_absent = {hip_id("gfx906"), hip_id("gfx900")};
  say("unbundle archive", {unbundle(fixture("gnu.a"), present_and_absent, KIND(AR_BUNDLE))});
}

CASE(unbundling_what_is_no_bundle) {
  say("unbundle a code object", {unbundle(fixture("gfx1100.co"), {hip_id("gfx1100")})});
  say("unbundle text for the host", {unbundle("no bundle", {"host-x86_64-unknown-linux-gnu"})});
}

CASE(unbundling_with_a_bad_request) {
  Text plain = fixture("plain.hipfb");
  say("unbundle another kind", {unbundle(plain, USUAL_IDS, KIND(FATBIN))});
  say("unbundle no IDs", {unbundle(plain, {})});
  say("unbundle a malformed ID", {unbundle(plain, {"gfx900"})});
}

CASE(unbundling_a_cut_stream) {
  say("unbundle a cut stream", {unbundle(cut_in_its_compressed_stream(), USUAL_IDS)});
}

CASE_IF(may_crash, unbundling_a_cut_entry) {
  constexpr size_t INSIDE_THE_FIRST_CODE_OBJECT = 5000;
  Text cut = fixture("plain.hipfb").substr(0, INSIDE_THE_FIRST_CODE_OBJECT);
  say_crashes("unbundle a cut entry", {unbundle(cut, USUAL_IDS)});
}

CASE(unbundling_one_entry_for_two_ids) {
  std::vector<Text> ids = {hip_id("gfx90a:sramecc+:xnack-"), hip_id("gfx90a:sramecc-:xnack-")};
  say_differs("one entry for two IDs", {unbundle(fixture("plain.hipfb"), ids)});
}

CASE(unbundling_concatenated_bundles) {
  constexpr size_t ODD_PADDING = 99;
  Text both = fixture("sample.hipfb") + Text(ODD_PADDING, '\0') + odd_bundle();
  say_differs("concatenated", {unbundle(both, {hip_id("gfx1100"), hip_id("gfx900")})});
}

CASE(unbundling_for_an_unknown_processor) {
  say_differs("unknown processors", {unbundle(odd_bundle(), {hip_id("gfx940")})});
}

CASE(unbundling_an_input_whose_name_is_a_path) {
  say_differs("name with a slash",
              {unbundle(odd_bundle(), {hip_id("gfx1100")}, KIND(OBJ_BUNDLE), "no/such/folder")});
}

CASE(the_log_of_unbundling) {
  say_logs("quiet log", fixture("sample.hipfb"));
  say_logs("log of a failure", cut_in_its_compressed_stream());
}
