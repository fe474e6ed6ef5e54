// Prints what COMGR answers, one line a case: transcript FIXTURES [--spare-crashes]
//
// Our lines are compared with transcript.txt, and AMD's with the same file. Lines marked "differs"
// are the intended differences of docs/comgr.md, and those marked "crashes" are left out for AMD's
// library, which would.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "client.h"

using namespace std::string_literals;

static const char *const ROCM_7_2_PROCESSORS[] = {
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

static Text folder;
static bool spare_crashes;
static Text fixture(const char *name) { return read_file(folder + "/" + name); }

static void print(const Text &label, const Text &answer) {
  std::printf("%s: ", label.c_str());
  for (unsigned char c : answer)
    std::printf(c >= ' ' && c < 127 ? "%c" : "\\x%02x", c);
  std::printf(";\n");
}
#define SAY(label, ...) print(label, text(__VA_ARGS__))
#define DIFFERS(label, ...) SAY("differs: " label, __VA_ARGS__)
#define CRASHES(label, ...) (spare_crashes ? void() : SAY("crashes: " label, __VA_ARGS__))

static Text le(uint64_t value, int size) {
  Text bytes;
  while (size--)
    bytes += char(value), value >>= 8;
  return bytes;
}
static Text padded(Text bytes) { return bytes.append(-bytes.size() % 4, '\0'); }
static Text note(const Text &owner, int type, const Text &content) {
  return le(owner.size() + 1, 4) + le(content.size(), 4) + le(type, 4) + padded(owner + '\0') +
         padded(content);
}
static Text packed(const Text &content) { return note("AMDGPU", 32, content); }
static Text elf(const Text &notes, int abi = 3, int flags = 0x2f, int os = 64) {
  return "\177ELF\2\1\1"s + char(os) + char(abi) + le(0, 7) + le(3, 2) + le(224, 2) + le(1, 4) +
         le(0, 8) + le(64, 8) + le(0, 8) + le(flags, 4) + le(64, 2) + le(56, 2) + le(1, 2) +
         le(64, 2) + le(0, 4) + le(4, 4) + le(4, 4) + le(120, 8) + le(0, 8) + le(0, 8) +
         le(notes.size(), 8) + le(notes.size(), 8) + le(4, 8) + notes;
}
static Text bundle(const std::vector<std::pair<Text, Text>> &entries) {
  Text table = "__CLANG_OFFLOAD_BUNDLE__" + le(entries.size(), 8), payloads;
  size_t start = table.size();
  for (auto &[id, payload] : entries)
    start += 24 + id.size();
  for (auto &[id, payload] : entries) {
    table += le(start + payloads.size(), 8) + le(payload.size(), 8) + le(id.size(), 8) + id;
    payloads += payload;
  }
  return table + payloads;
}

static void data_and_sets() {
  size_t major, minor, size, count;
  amd_comgr_get_version(&major, &minor);
  DIFFERS("version", text(major) + "." + text(minor));
  Data data, again;
  char buffer[8] = "#######";
  SAY("create UNDEF", amd_comgr_create_data(KIND(UNDEF), &data));
  SAY("create into null", amd_comgr_create_data(KIND(BC), nullptr));
  SAY("release 0", amd_comgr_release_data({0}));
  OK(amd_comgr_create_data(KIND(BYTES), &data));
  SAY("content never set", content(data));
  CRASHES("name never set", FETCH(get_data_name, data));
  CRASHES("kind into null", amd_comgr_get_data_kind(data, nullptr));
  SAY("set 0 bytes", amd_comgr_set_data(data, 0, "x"));
  SAY("set null bytes", amd_comgr_set_data(data, 1, nullptr));
  CRASHES("set too many bytes", amd_comgr_set_data(data, size_t(1) << 60, "x"));
  OK(amd_comgr_set_data(data, 4, "abcd"));
  for (size_t room : {2, 5}) {
    OK(amd_comgr_get_data(data, &(size = room), buffer));
    SAY("copy " + text(room), Text(buffer, 7) + text(size));
  }
  Action action;
  DIFFERS("add unnamed", amd_comgr_data_set_add(action.output, data));
  SAY("add unnamed include",
      amd_comgr_data_set_add(action.input, Owned(KIND(INCLUDE), "x", nullptr)));
  OK(amd_comgr_set_data_name(data, "first"));
  OK(amd_comgr_data_set_add(action.input, data));
  OK(amd_comgr_data_set_add(action.input, data));
  OK(amd_comgr_data_set_add(action.input, Owned(KIND(BYTES), "", "")));
  OK(amd_comgr_release_data(data));
  CRASHES("release a set's reference", amd_comgr_release_data(data));
  OK(amd_comgr_action_data_count(action.input, KIND(BYTES), &count));
  OK(amd_comgr_action_data_get_data(action.input, KIND(BYTES), 0, &again));
  SAY("set shares", text(count) + " " + text(again.handle == data.handle) + " " + content(again));
  SAY("index past the end", amd_comgr_action_data_get_data(action.input, KIND(BYTES), 2, &again));
  SAY("count UNDEF", amd_comgr_action_data_count(action.input, KIND(UNDEF), &count));
  OK(amd_comgr_release_data(data));
  auto removed = amd_comgr_data_set_remove(action.input, KIND(UNDEF));
  OK(amd_comgr_action_data_count(action.input, KIND(BYTES), &count));
  DIFFERS("remove UNDEF", text(removed) + " " + text(count));
  OK(amd_comgr_data_set_remove(action.output, KIND(BYTES)));
  for (uint64_t handle : {data.handle, action.info.handle, uint64_t(0x1234), ~uint64_t(0)})
    CRASHES("stale, wrong or made-up handle", content({handle}) + " " +
                                                  text(amd_comgr_destroy_data_set({handle})) + " " +
                                                  text(amd_comgr_destroy_metadata({handle})));

  Owned slice(KIND(FATBIN), "");
  int file = open((folder + "/plain.hipfb").c_str(), O_RDONLY);
  OK(amd_comgr_set_data_from_file_slice(slice, file, 2, 13));
  DIFFERS("slice past the end",
          amd_comgr_set_data_from_file_slice(Owned(KIND(FATBIN), ""), file, 1 << 20, 8));
  close(file);
  SAY("slice", content(slice));
  SAY("slice of no file", amd_comgr_set_data_from_file_slice(slice, 999, 0, 8));
}

static void settings() {
  Action action;
  auto info = action.info;
  size_t count;
  bool logging;
  amd_comgr_language_t language;
  OK(amd_comgr_action_info_get_logging(info, &logging));
  OK(amd_comgr_action_info_get_language(info, &language));
  OK(amd_comgr_action_info_get_option_list_count(info, &count));
  SAY("defaults", text(logging) + text(size_t(language)) + text(count));
  CRASHES("never set", FETCH(action_info_get_isa_name, info) +
                           FETCH(action_info_get_working_directory_path, info));
  CRASHES("null outputs", text(amd_comgr_action_info_get_logging(info, nullptr)) +
                              text(amd_comgr_action_info_get_bundle_entry_id_count(info, nullptr)));
  for (int kind : {0x11, 0x12})
    CRASHES("action in a gap", action.run(amd_comgr_action_kind_t(kind)));
  CRASHES("info 0",
          amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, {0}, action.input, action.output));
  SAY("compile without a language", action.run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC));
  SAY("disassemble without an ISA", action.run(AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE));
  SAY("bad language", amd_comgr_action_info_set_language(info, amd_comgr_language_t(7)));
  for (Text name :
       {AMD + "gfx90a:xnack+:sramecc-:xnack-", AMD + "gfx1100:xnack+", AMD + "fiji", AMD + "gfx940",
        "gfx906"s, "amdgcn-amd-amdhsa-unknown-gfx906"s, AMD + "gfx906:xnack"}) {
    Node node;
    bool valid = !amd_comgr_action_info_set_isa_name(info, name.c_str());
    CHECK(valid == !amd_comgr_get_isa_metadata(name.c_str(), &node));
    SAY("ISA " + name,
        valid ? FETCH(action_info_get_isa_name, info) + " " + tree(node) : "refused");
    if (valid)
      OK(amd_comgr_destroy_metadata(node));
  }
  DIFFERS("SPIR-V ISA",
          amd_comgr_action_info_set_isa_name(info, "spirv64-amd-amdhsa--amdgcnspirv"));
  const char *options[] = {"-O1", "-g"};
  OK(amd_comgr_action_info_set_option_list(info, options, 2));
  OK(amd_comgr_action_info_set_working_directory_path(info, "here"));
  action.ask_for({"any", "text"});
  SAY("lists", FETCH(action_info_get_option_list_item, info, 1) +
                   FETCH(action_info_get_option_list_item, info, 2) +
                   FETCH(action_info_get_bundle_entry_id, info, 1) +
                   FETCH(action_info_get_working_directory_path, info));
  Text all;
  for (const char *processor : ROCM_7_2_PROCESSORS) {
    Node node;
    // COMGR 7.0 lacks the last two.
    if (amd_comgr_get_isa_metadata((AMD + processor).c_str(), &node))
      continue;
    all += tree(node);
    OK(amd_comgr_destroy_metadata(node));
  }
  SAY("metadata of ROCm 7.2's ISAs", digest(all));
  OK(amd_comgr_get_isa_count(&count));
  DIFFERS("ISA count", count);
}

static Text lookup(amd_comgr_data_kind_t kind, const Text &bytes, const std::vector<Text> &names) {
  std::vector<amd_comgr_code_object_info_t> queries;
  for (auto &name : names)
    queries.push_back({name.c_str(), 1, 1});
  if (auto status =
          amd_comgr_lookup_code_object(Owned(kind, bytes), queries.data(), queries.size()))
    return text(status);
  Text result;
  for (auto &query : queries)
    result += text(query.offset) + "+" + text(query.size) + " ";
  return result;
}

static void finding_code() {
  Text plain = fixture("plain.hipfb"), compressed = fixture("sample.hipfb"),
       code = fixture("gfx1100.co"), hip = "hipv4-" + AMD;
  Text other = bundle({{hip + "gfx1100", "later"},
                       {hip + "gfx941", "941"},
                       {"hip-amdgcn-amd-amdhsa-gfx900", "old"}});
  std::vector<Text> ids = {hip + "gfx1100", "openmp-" + AMD + "gfx90a:sramecc+:xnack-",
                           hip + "gfx90a", hip + "gfx900"};
  SAY("unbundle plain", unbundle(plain, ids));
  SAY("unbundle compressed", unbundle(compressed, ids));
  SAY("unbundle bitcode",
      unbundle(other, {hip + "gfx1100", "hcc-" + AMD + "gfx1100"}, KIND(BC_BUNDLE)));
  SAY("unbundle object", unbundle(fixture("tiny.o"), {hip + "gfx906"}));
  SAY("unbundle archive",
      unbundle(fixture("gnu.a"), {hip + "gfx906", hip + "gfx900"}, KIND(AR_BUNDLE)));
  SAY("unbundle a code object", unbundle(code, {hip + "gfx1100"}));
  SAY("unbundle text for the host", unbundle("no bundle", {"host-x86_64-unknown-linux-gnu"}));
  SAY("unbundle another kind", unbundle(plain, ids, KIND(FATBIN)));
  SAY("unbundle no IDs", unbundle(plain, {}));
  SAY("unbundle a malformed ID", unbundle(plain, {"gfx900"}));
  SAY("unbundle a cut stream", unbundle(compressed.substr(0, 500), ids));
  CRASHES("unbundle a cut entry", unbundle(plain.substr(0, 5000), ids));
  DIFFERS("one entry for two IDs",
          unbundle(plain, {hip + "gfx90a:sramecc+:xnack-", hip + "gfx90a:sramecc-:xnack-"}));
  DIFFERS("concatenated",
          unbundle(compressed + Text(99, '\0') + other, {hip + "gfx1100", hip + "gfx900"}));
  DIFFERS("unknown processors", unbundle(other, {hip + "gfx940"}));
  DIFFERS("name with a slash",
          unbundle(other, {hip + "gfx1100"}, KIND(OBJ_BUNDLE), "no/such/folder"));
  for (auto &[label, bytes] :
       {std::pair{"quiet log", compressed}, {"log of a failure", compressed.substr(0, 500)}}) {
    Action action;
    OK(amd_comgr_action_info_set_logging(action.info, true));
    OK(amd_comgr_data_set_add(action.input, Owned(KIND(OBJ_BUNDLE), bytes)));
    action.ask_for(ids);
    action.run(AMD_COMGR_ACTION_UNBUNDLE);
    for (auto &[name, log] : action.outputs(KIND(LOG)))
      SAY(label, name + " " + log.substr(0, 15));
  }

  std::vector<Text> names = {AMD + "gfx90a:sramecc+:xnack+", AMD + "gfx90a", AMD + "gfx1100",
                             AMD + "gfx900", AMD + "gfx9-generic"};
  SAY("look up in a prefix", lookup(KIND(FATBIN), plain.substr(0, 4096), names));
  SAY("look up in bytes", lookup(KIND(BYTES), plain, names) + lookup(KIND(BYTES), code, names));
  SAY("look up in a code object", lookup(KIND(EXECUTABLE), code, names));
  SAY("look up in the wrong kind",
      lookup(KIND(FATBIN), code, names) + lookup(KIND(BC), plain, names));
  SAY("look up compressed", lookup(KIND(FATBIN), compressed, names));
  SAY("look up in a cut table",
      lookup(KIND(FATBIN), plain.substr(0, 150), names) + lookup(KIND(BYTES), "short", names));
  SAY("look up only as far as needed",
      lookup(KIND(FATBIN), plain.substr(0, 150), {AMD + "gfx1100"}));
  SAY("look up odd names",
      lookup(KIND(FATBIN), other,
             {"amdgcn-amd-amdhsa-unknown-gfx1100", AMD + "gfx941:xnack+", AMD + "gfx941"}));
  DIFFERS("look up one entry twice",
          lookup(KIND(FATBIN), plain, {AMD + "gfx1100", AMD + "gfx1100"}));
  DIFFERS("look up in a later bundle",
          lookup(KIND(FATBIN), plain + other, {AMD + "gfx1100", AMD + "gfx941"}));
}

static Text str(const Text &value) { return char(0xa0 + value.size()) + value; }
static Text kernels_note(const Text &kernel, const Text &format, char minor = 2) {
  return packed((format.empty() ? "\x82"s : "\x83" + str("amdhsa.printf") + "\x91" + str(format)) +
                str("amdhsa.version") + "\x92\1" + minor + str("amdhsa.kernels") + "\x91" +
                str(kernel));
}

static void notes() {
  Text code = fixture("gfx1100.co");
  SAY("metadata", digest(metadata(code)) + " " + digest(metadata(fixture("gfx906.o"))));
  SAY("keys", metadata(code, "amdhsa.version") + metadata(code, "absent"));
  Text scalars = elf(packed("\x87\xa1z\xcb\x3f\xf8\0\0\0\0\0\0\x0c\xc3\xff\xc0\xa1"
                            "a\xa3x\0y\xc0\xd0\x80\xc2\xcd\1\0\xa1"
                            "b\x90 ignored"s));
  SAY("scalars and order", metadata(scalars) + metadata(scalars, "12"));
  CRASHES("bin value", metadata(elf(packed("\x81\xa1k\xc4\2hi"))));
  for (Text bad : {"\x82\xa1k\1"s, "\x82\xa1k\1\xa1k\2"s, "\x81\xa1k\xd4\1\1"s, "\x91\1"s})
    SAY("unusable note",
        metadata(elf(packed(bad))) + metadata(elf(packed(bad) + packed("\x81\xa1k\1"))));
  CRASHES("deep or huge note", metadata(elf(packed("\x81\xa1k" + Text(100000, '\x91') + '\1'))) +
                                   metadata(elf(packed("\xdf\xff\xff\xff\xff"))));
  SAY("no ELF", metadata("text") + metadata(elf("")));
  SAY("YAML",
      metadata(
          elf(note("AMD", 10,
                   "---\nVersion: [ 1, 0 ]\nKernels:\n  - Name: k\n    Hex: 0x10\n    Octal: 010\n"
                   "    Quoted: \"007\"\n    Flag: yes\n    Real: 1.5\n    Less: -3\n...\n"),
              0)));
  SAY("merge", metadata(elf(kernels_note("a", "") + kernels_note("b", "1:x") +
                            kernels_note("other version", "", 1) + kernels_note("a", ""))));
  DIFFERS("merge equal printf", metadata(elf(kernels_note("a", "1:x") + kernels_note("b", "1:x"))));
  DIFFERS("merge other printf", metadata(elf(kernels_note("a", "1:x") + kernels_note("b", "1:y") +
                                             kernels_note("c", "1:x"))));
  Text merged = fixture("merged.co"), kernels = metadata(merged, "amdhsa.kernels"), present;
  for (Text name : {"first", "second", "third"})
    if (kernels.find(".name:" + name) != Text::npos)
      present += name + " ";
  DIFFERS("merge by lld", present + metadata(merged, "amdhsa.printf"));
  amd_comgr_metadata_kind_t kind;
  CRASHES("node 0", amd_comgr_get_metadata_kind({0}, &kind));

  Node root, version, major;
  char digit[2] = "#";
  size_t size = 1;
  OK(amd_comgr_get_data_metadata(Owned(KIND(BYTES), code), &root));
  OK(amd_comgr_metadata_lookup(root, "amdhsa.version", &version));
  OK(amd_comgr_index_list_metadata(version, 0, &major));
  OK(amd_comgr_get_metadata_string(major, &size, digit));
  SAY("one byte", digit + text(size));
  SAY("wrong shape", FETCH(get_metadata_string, root) +
                         text(amd_comgr_get_metadata_list_size(root, &size)) +
                         text(amd_comgr_index_list_metadata(version, 2, &major)) +
                         text(amd_comgr_metadata_lookup(version, "k", &major)));
  for (Node node : {root, version, major})
    OK(amd_comgr_destroy_metadata(node));
  CRASHES("destroyed node", amd_comgr_get_metadata_kind(root, &kind));
}

static void code_objects() {
  auto isa = [](const Text &bytes) {
    Owned data(KIND(EXECUTABLE), bytes);
    return FETCH(get_data_isa_name, data) + " ";
  };
  SAY("ISA of v4 to v6", isa(elf("", 2, 0xe3f)) + isa(elf("", 3, 0x53f)) +
                             isa(elf("", 4, 0x1000051)) + isa(elf("", 3, 0x341)));
  SAY("ISA of v3", isa(elf("", 1, 0x12f)) + isa(elf("", 1, 0x36)));
  SAY("ISA of others", isa(elf("", 3, 0x40)) + isa("text") + isa(elf("", 3, 0x2f, 65)) +
                           isa(elf("", 3, 0x2f, 66)) + isa(elf("", 3, 0x2f, 0)));
  Text versions;
  for (int version : {600, 602, 700, 705, 800, 801, 802, 803, 804, 805,
                      810, 900, 901, 902, 903, 904, 905, 906, 907, 1010})
    versions +=
        isa(elf(note("AMD", 1, le(2, 4) + le(1, 4)) +
                    note("AMD", 3,
                         le(4, 2) + le(7, 2) + le(version / 100, 4) + le(version / 10 % 10, 4) +
                             le(version % 10, 4) + "AMD\0AMDGPU\0"s),
                0, 0))
            .substr(15);
  SAY("ISA of v2", versions);

  Owned code(KIND(EXECUTABLE), fixture("gfx1100.co")),
      object(KIND(RELOCATABLE), fixture("gfx906.o"));
  SAY("dynamic symbols", symbols(code));
  SAY("static symbols", digest(symbols(object)));
  SAY("symbols of bytes",
      symbols(Owned(KIND(BYTES), "text")) + symbols(Owned(KIND(EXECUTABLE), "text")));
  amd_comgr_symbol_t first, second;
  OK(amd_comgr_symbol_lookup(code, "mirror", &first));
  OK(amd_comgr_symbol_lookup(code, "launches", &second));
  SAY("symbol", describe(second) + text(amd_comgr_symbol_lookup(code, "absent", &second)));
  uint64_t offset, size;
  CRASHES("earlier symbol, and symbol 0",
          describe(first) +
              text(amd_comgr_symbol_get_info({0}, AMD_COMGR_SYMBOL_INFO_SIZE, &size)));
  SAY("mangled names", mangled_names(code) + mangled_names(object));
  Text places, sizes;
  for (const char *name : {"mirror", "launches"}) {
    uint64_t address;
    bool nobits;
    OK(amd_comgr_symbol_lookup(code, name, &first));
    OK(amd_comgr_symbol_get_info(first, AMD_COMGR_SYMBOL_INFO_VALUE, &address));
    OK(amd_comgr_map_elf_virtual_address_to_code_object_offset(code, address + 1, &offset, &size,
                                                               &nobits));
    places += text(offset) + "/" + text(nobits) + " ", sizes += text(size) + " ";
    places += text(amd_comgr_map_elf_virtual_address_to_code_object_offset(code, 1 << 30, &offset,
                                                                           &size, &nobits));
  }
  SAY("addresses", places);
  DIFFERS("slice sizes", sizes);
  for (Text name : {"_Z5scaleIfEvPT_S0_.kd"s, "_Z1fILj8EEvDv4_f"s, "plain"s, "_Z1fi\0"s}) {
    Data result;
    OK(amd_comgr_demangle_symbol_name(Owned(KIND(BYTES), name), &result));
    SAY("demangle", content(result));
    OK(amd_comgr_release_data(result));
  }
}

int main(int argc, char **argv) {
  folder = argv[1];
  spare_crashes = argc > 2;
  data_and_sets();
  settings();
  finding_code();
  notes();
  code_objects();
}
