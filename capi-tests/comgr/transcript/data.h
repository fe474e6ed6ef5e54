// The library's version, data objects, and sets of them.
#pragma once

#include <fcntl.h>

#include "common.h"

static size_t count_bytes_members(amd_comgr_data_set_t set) {
  size_t count;
  OK(amd_comgr_action_data_count(set, KIND(BYTES), &count));
  return count;
}

// Adds a new data object, and gives up its own reference, so that the set has the only one.
static Data add_sole_reference(amd_comgr_data_set_t set, const Text &bytes, const char *name) {
  Owned member(KIND(BYTES), bytes, name);
  OK(amd_comgr_data_set_add(set, member));
  return member.data;
}

CASE(the_version) {
  size_t major;
  size_t minor;
  amd_comgr_get_version(&major, &minor);
  say_differs("version", {major, ".", minor});
}

CASE(creating_and_releasing_data_with_bad_arguments) {
  Data data;
  say("create UNDEF", {amd_comgr_create_data(KIND(UNDEF), &data)});
  say("create into null", {amd_comgr_create_data(KIND(BC), nullptr)});
  say("release 0", {amd_comgr_release_data({0})});
}

CASE(data_without_content) {
  Owned data(KIND(BYTES), "", nullptr);
  say("content never set", {content(data)});
  say("set 0 bytes", {amd_comgr_set_data(data, 0, "x")});
  say("set null bytes", {amd_comgr_set_data(data, 1, nullptr)});
}

CASE_IF(may_crash, data_calls_that_amd_does_not_check) {
  constexpr size_t MORE_THAN_ANY_MEMORY = size_t(1) << 60;
  Owned data(KIND(BYTES), "", nullptr);
  say_crashes("name never set", {FETCH(get_data_name, data)});
  say_crashes("kind into null", {amd_comgr_get_data_kind(data, nullptr)});
  say_crashes("set too many bytes", {amd_comgr_set_data(data, MORE_THAN_ANY_MEMORY, "x")});
  // The object is still of use.
  OK(amd_comgr_set_data(data, 1, "x"));
}

CASE(copying_less_or_more_than_there_is) {
  const Text bytes = "abcd";
  Owned data(KIND(BYTES), bytes);
  Text buffer = "#######";
  for (size_t room : {bytes.size() / 2, bytes.size() + 1}) {
    size_t size = room;
    OK(amd_comgr_get_data(data, &size, buffer.data()));
    say("copy " + text(room), {buffer, size});
  }
}

CASE(adding_data_without_a_name) {
  Action action;
  Owned bytes(KIND(BYTES), "abcd", nullptr);
  Owned include(KIND(INCLUDE), "x", nullptr);
  say_differs("add unnamed", {amd_comgr_data_set_add(action.output, bytes)});
  say("add unnamed include", {amd_comgr_data_set_add(action.input, include)});
  OK(amd_comgr_data_set_remove(action.output, KIND(BYTES)));
}

CASE_IF(may_crash, releasing_what_only_a_set_holds) {
  Action action;
  Data member = add_sole_reference(action.input, "abcd", "first");
  say_crashes("release a set's reference", {amd_comgr_release_data(member)});
  CHECK(content(member) == "abcd");
}

CASE(a_set_shares_its_members) {
  Action action;
  amd_comgr_data_set_t set = action.input;
  Data first = add_sole_reference(set, "abcd", "first");
  // Adding it again changes nothing.
  OK(amd_comgr_data_set_add(set, first));
  add_sole_reference(set, "", "");

  size_t count = count_bytes_members(set);
  Data found;
  OK(amd_comgr_action_data_get_data(set, KIND(BYTES), 0, &found));
  bool is_same_handle = found.handle == first.handle;
  say("set shares", {count, " ", is_same_handle, " ", content(found)});
  OK(amd_comgr_release_data(found));

  say("index past the end", {amd_comgr_action_data_get_data(set, KIND(BYTES), count, &found)});
  say("count UNDEF", {amd_comgr_action_data_count(set, KIND(UNDEF), &count)});
}

CASE(removing_every_kind_from_a_set) {
  Action action;
  add_sole_reference(action.input, "abcd", "first");
  add_sole_reference(action.input, "", "");
  amd_comgr_status_t status = amd_comgr_data_set_remove(action.input, KIND(UNDEF));
  say_differs("remove UNDEF", {status, " ", count_bytes_members(action.input)});
}

CASE_IF(may_crash, handles_that_are_no_good) {
  Action action;
  uint64_t stale = add_sole_reference(action.input, "abcd", "first").handle;
  OK(amd_comgr_data_set_remove(action.input, KIND(BYTES)));
  uint64_t of_another_type = action.info.handle;
  uint64_t made_up = 0x1234;

  for (uint64_t handle : {stale, of_another_type, made_up, UINT64_MAX}) {
    Text as_data = content({handle});
    amd_comgr_status_t as_set = amd_comgr_destroy_data_set({handle});
    amd_comgr_status_t as_node = amd_comgr_destroy_metadata({handle});
    say_crashes("stale, wrong or made-up handle", {as_data, " ", as_set, " ", as_node});
  }
}

CASE(slices_of_a_file) {
  constexpr uint64_t PAST_THE_END = 1 << 20;
  constexpr int NOT_OPEN = 999;
  // A part of the magic, which is `__CLANG_OFFLOAD_BUNDLE__`.
  const uint64_t offset = std::strlen("__");
  const uint64_t size = std::strlen("CLANG_OFFLOAD");

  int file = open((fixtures + "/plain.hipfb").c_str(), O_RDONLY);
  Owned slice(KIND(FATBIN), "");
  Owned beyond(KIND(FATBIN), "");
  OK(amd_comgr_set_data_from_file_slice(slice, file, offset, size));
  say("slice past the end", {amd_comgr_set_data_from_file_slice(beyond, file, PAST_THE_END, size)});

  // A slice outlasts its descriptor.
  close(file);
  say("slice", {content(slice)});
  say("slice of no file", {amd_comgr_set_data_from_file_slice(slice, NOT_OPEN, 0, size)});
}
