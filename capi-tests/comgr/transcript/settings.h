// An action's settings, and the ISAs that it can be set to.
#pragma once

#include "common.h"

constexpr const char *ROCM_7_2_PROCESSORS[] = {
    "gfx600",        "gfx601",         "gfx602",          "gfx700",          "gfx701",
    "gfx702",        "gfx703",         "gfx704",          "gfx705",          "gfx801",
    "gfx802",        "gfx803",         "gfx805",          "gfx810",          "gfx900",
    "gfx902",        "gfx904",         "gfx906",          "gfx908",          "gfx909",
    "gfx90a",        "gfx90c",         "gfx942",          "gfx950",          "gfx1010",
    "gfx1011",       "gfx1012",        "gfx1013",         "gfx1030",         "gfx1031",
    "gfx1032",       "gfx1033",        "gfx1034",         "gfx1035",         "gfx1036",
    "gfx1100",       "gfx1101",        "gfx1102",         "gfx1103",         "gfx1150",
    "gfx1151",       "gfx1152",        "gfx1153",         "gfx1200",         "gfx1201",
    "gfx9-generic",  "gfx9-4-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic",
    "gfx12-generic", "gfx1250",        "gfx1251"};

// Empty if the library does not know the ISA.
static Text isa_metadata(const Text &isa) {
  Node node;
  if (amd_comgr_get_isa_metadata(isa.c_str(), &node) != AMD_COMGR_STATUS_SUCCESS) {
    return "";
  }
  Text result = tree(node);
  OK(amd_comgr_destroy_metadata(node));
  return result;
}

CASE(the_default_settings) {
  Action action;
  bool is_logging;
  amd_comgr_language_t language;
  size_t option_count;
  OK(amd_comgr_action_info_get_logging(action.info, &is_logging));
  OK(amd_comgr_action_info_get_language(action.info, &language));
  OK(amd_comgr_action_info_get_option_list_count(action.info, &option_count));
  say("defaults", {is_logging, size_t(language), option_count});
}

CASE_IF(may_crash, getters_that_amd_does_not_check) {
  Action action;
  say_crashes("never set", {FETCH(action_info_get_isa_name, action.info),
                            FETCH(action_info_get_working_directory_path, action.info)});
  say_crashes("null outputs",
              {amd_comgr_action_info_get_logging(action.info, nullptr),
               amd_comgr_action_info_get_bundle_entry_id_count(action.info, nullptr)});
}

CASE_IF(may_crash, actions_that_amd_does_not_check) {
  // The enum has no name for this, though it has for a higher number.
  constexpr int UNUSED_ACTION_NUMBER = 0x12;
  Action action;
  say_crashes("action in a gap", {action.run(amd_comgr_action_kind_t(UNUSED_ACTION_NUMBER))});
  amd_comgr_action_info_t no_info = {0};
  say_crashes("info 0", {amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, no_info, action.input,
                                             action.output)});
}

CASE(missing_or_bad_settings) {
  const auto unknown_language = amd_comgr_language_t(7);
  Action action;
  say("compile without a language", {action.run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC)});
  say("disassemble without an ISA",
      {action.run(AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE)});
  say("bad language", {amd_comgr_action_info_set_language(action.info, unknown_language)});
}

CASE(newer_spellings_of_an_isa) {
  Action action;
  for (const char *name : {"amdgcn-amd-amdhsa-unknown-gfx906", "amdgpu9.06-amd-amdhsa--gfx906"}) {
    say_differs(name, {amd_comgr_action_info_set_isa_name(action.info, name),
                       isa_metadata(name) == isa_metadata(AMD + "gfx906")});
  }
}

CASE(setting_the_isa) {
  const Text names[] = {
      AMD + "gfx90a:xnack+:sramecc-:xnack-", // A feature twice.
      AMD + "gfx1100:xnack+",                // A feature that the processor lacks.
      AMD + "fiji",                          // A product's name.
      AMD + "gfx940",                        // A processor that LLVM has dropped.
      "gfx906",                              // No triple.
      "amdgcn-amd-amdhsa-gnu-gfx906",        // An environment.
      AMD + "gfx906:xnack",                  // A feature with no sign.
  };
  Action action;
  for (const Text &name : names) {
    amd_comgr_status_t status = amd_comgr_action_info_set_isa_name(action.info, name.c_str());
    Text description = isa_metadata(name);
    if (status == AMD_COMGR_STATUS_SUCCESS) {
      CHECK(!description.empty());
      say("ISA " + name, {FETCH(action_info_get_isa_name, action.info), " ", description});
    } else {
      CHECK(description.empty());
      say("ISA " + name, {"refused"});
    }
  }
  say_differs("SPIR-V ISA",
              {amd_comgr_action_info_set_isa_name(action.info, "spirv64-amd-amdhsa--amdgcnspirv")});
}

CASE(reading_settings_back) {
  Action action;
  const char *options[] = {"-O1", "-g"};
  OK(amd_comgr_action_info_set_option_list(action.info, options, std::size(options)));
  OK(amd_comgr_action_info_set_working_directory_path(action.info, "here"));
  action.ask_for({"any", "text"});
  say("lists", {FETCH(action_info_get_option_list_item, action.info, 1),
                FETCH(action_info_get_option_list_item, action.info, std::size(options)),
                FETCH(action_info_get_bundle_entry_id, action.info, 1),
                FETCH(action_info_get_working_directory_path, action.info)});
}

CASE(the_table_of_isas) {
  Text descriptions;
  for (const char *processor : ROCM_7_2_PROCESSORS) {
    // COMGR 7.0 lacks the last two, which then add nothing.
    descriptions += isa_metadata(AMD + processor);
  }
  say("metadata of ROCm 7.2's ISAs", {digest(descriptions)});

  size_t count;
  OK(amd_comgr_get_isa_count(&count));
  say_differs("ISA count", {count});
}
