// The metadata of code objects: reading notes, merging them, and the calls on nodes.
#pragma once

#include "made_up_code.h"

static Text metadata_of_notes(const Text &notes) { return metadata(code_object(notes)); }

// A note whose map has the one key `k`.
static Text note_with_value(const Text &value) {
  return msgpack_note(msgpack::fixmap(1) + msgpack::fixstr("k") + value);
}

// The note of an object with one kernel, and with a printf format unless that is empty.
static Text kernel_note(const Text &kernel, const Text &format = "", int minor_version = 2) {
  using namespace msgpack;
  size_t pair_count = 2;
  Text pairs;
  if (!format.empty()) {
    pair_count++;
    pairs += fixstr("amdhsa.printf") + fixarray(1) + fixstr(format);
  }
  pairs += fixstr("amdhsa.version") + fixarray(2) + fixint(1) + fixint(minor_version);
  pairs += fixstr("amdhsa.kernels") + fixarray(1) + fixstr(kernel);
  return msgpack_note(fixmap(pair_count) + pairs);
}

CASE(the_metadata_of_real_code) {
  Text code = fixture("gfx1100.co");
  say("metadata", {digest(metadata(code)), " ", digest(metadata(fixture("gfx906.o")))});
  say("keys", {metadata(code, "amdhsa.version"), metadata(code, "absent")});
}

CASE(every_scalar_as_a_key_and_as_a_value) {
  using namespace msgpack;
  const Text pairs[] = {
      fixstr("z") + float64(1.5), fixint(12) + TRUE,
      fixint(-1) + NIL,           fixstr("a") + fixstr({'x', '\0', 'y'}),
      NIL + int8(-128),           FALSE + uint16(256),
      fixstr("b") + fixarray(0),
  };
  Text map = fixmap(std::size(pairs));
  for (const Text &pair : pairs) {
    map += pair;
  }
  Text code = code_object(msgpack_note(map + " ignored"));
  say("scalars and order", {metadata(code), metadata(code, "12")});
}

CASE_IF(may_crash, a_binary_value) {
  say_crashes("bin value", {metadata_of_notes(note_with_value(msgpack::bin8("hi")))});
}

CASE(an_unusable_note_alone_and_before_a_good_one) {
  using namespace msgpack;
  Text cut_short = fixmap(2) + fixstr("k") + fixint(1);
  Text repeated_key = cut_short + fixstr("k") + fixint(2);
  Text extension = fixmap(1) + fixstr("k") + fixext1(1, 1);
  Text not_a_map = fixarray(1) + fixint(1);
  Text good_note = note_with_value(fixint(1));

  for (const Text &content : {cut_short, repeated_key, extension, not_a_map}) {
    Text bad_note = msgpack_note(content);
    say("unusable note", {metadata_of_notes(bad_note), metadata_of_notes(bad_note + good_note)});
  }
}

CASE_IF(may_crash, a_note_that_is_too_deep_or_too_large) {
  constexpr size_t DEPTH = 100000;
  Text nested_lists;
  for (size_t level = 0; level < DEPTH; level++) {
    nested_lists += msgpack::fixarray(1);
  }
  Text deep = note_with_value(nested_lists + msgpack::fixint(1));
  Text huge = msgpack_note(msgpack::map32(UINT32_MAX));
  say_crashes("deep or huge note", {metadata_of_notes(deep), metadata_of_notes(huge)});
}

CASE(no_code_object_or_no_note) { say("no ELF", {metadata("text"), metadata_of_notes("")}); }

CASE(the_yaml_of_version_2) {
  const Text yaml = "---\n"
                    "Version: [ 1, 0 ]\n"
                    "Kernels:\n"
                    "  - Name: k\n"
                    "    Hex: 0x10\n"
                    "    Octal: 010\n"
                    "    Quoted: \"007\"\n"
                    "    Flag: yes\n"
                    "    Real: 1.5\n"
                    "    Less: -3\n"
                    "...\n";
  Text code = code_object(note("AMD", amdgpu::YAML_NOTE, yaml), amdgpu::V2);
  say("YAML", {metadata(code)});
}

CASE(merging_the_kernels_of_several_notes) {
  Text notes = kernel_note("a");
  notes += kernel_note("b", "1:x");
  notes += kernel_note("other version", "", /*minor_version=*/1);
  notes += kernel_note("a");
  say("merge", {metadata_of_notes(notes)});
}

CASE(merging_printf_formats) {
  Text equal = kernel_note("a", "1:x") + kernel_note("b", "1:x");
  say_differs("merge equal printf", {metadata_of_notes(equal)});

  Text mixed = kernel_note("a", "1:x") + kernel_note("b", "1:y") + kernel_note("c", "1:x");
  say_differs("merge other printf", {metadata_of_notes(mixed)});
}

CASE(merging_the_notes_that_a_linker_leaves) {
  Text linked = fixture("merged.co");
  Text kernels = metadata(linked, "amdhsa.kernels");
  Text present;
  for (Text name : {"first", "second", "third"}) {
    if (contains(kernels, ".name:" + name)) {
      present += name + " ";
    }
  }
  say_differs("merge by lld", {present, metadata(linked, "amdhsa.printf")});
}

CASE_IF(may_crash, the_null_node) {
  amd_comgr_metadata_kind_t kind;
  say_crashes("node 0", {amd_comgr_get_metadata_kind({0}, &kind)});
}

// One node of each kind, from real code.
struct Nodes {
  Node map;
  Node list;
  Node string;

  Nodes() {
    OK(amd_comgr_get_data_metadata(Owned(KIND(BYTES), fixture("gfx1100.co")), &map));
    OK(amd_comgr_metadata_lookup(map, "amdhsa.version", &list));
    OK(amd_comgr_index_list_metadata(list, 0, &string));
  }
  Nodes(const Nodes &) = delete;
  ~Nodes() {
    for (Node node : {map, list, string}) {
      OK(amd_comgr_destroy_metadata(node));
    }
  }
};

CASE(a_string_with_no_room_for_its_nul) {
  Nodes nodes;
  char digit[] = "#";
  size_t size = 1;
  OK(amd_comgr_get_metadata_string(nodes.string, &size, digit));
  say("one byte", {digit, size});
}

CASE(calls_that_do_not_fit_their_node) {
  // A version has two parts.
  constexpr size_t PAST_THE_END = 2;
  Nodes nodes;
  size_t size;
  Node found;
  say("wrong shape",
      {FETCH(get_metadata_string, nodes.map), amd_comgr_get_metadata_list_size(nodes.map, &size),
       amd_comgr_index_list_metadata(nodes.list, PAST_THE_END, &found),
       amd_comgr_metadata_lookup(nodes.list, "k", &found)});
}

CASE_IF(may_crash, a_destroyed_node) {
  Node destroyed = Nodes().map;
  amd_comgr_metadata_kind_t kind;
  say_crashes("destroyed node", {amd_comgr_get_metadata_kind(destroyed, &kind)});
}
