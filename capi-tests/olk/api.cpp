// OffloadKit's own API: api FIXTURES [--list | CASE...]
#include <offloadkit.h>

#include "../cases.h"

// sample.hipfb is plain.hipfb compressed. These are the entries of each, in order.
enum Entry : size_t { HOST, GFX1100, GFX9_GENERIC, GFX90A_XNACK_ON, GFX90A_XNACK_OFF, ENTRY_COUNT };
constexpr size_t OFFSET_OF_GFX1100 = 4096;

// The bundles of `TwoBundles`.
enum Bundle : size_t { COMPRESSED_BUNDLE, PLAIN_BUNDLE, BUNDLE_COUNT };

static std::string fixtures;

static std::string fixture(const char *name) { return read_file(fixtures + "/" + name); }

static void check_success(olk_status_t status, CheckSite site) {
  if (status != OLK_SUCCESS) {
    fail_check(site, olk_last_error());
  }
}

static bool last_error_has(const char *text) { return contains(olk_last_error(), text); }

// The compressed bundle and then the plain one, opened as one binary.
struct TwoBundles {
  std::string bytes = fixture("sample.hipfb") + fixture("plain.hipfb");
  olk_binary_t handle;

  TwoBundles() { OK(olk_open_memory(bytes.data(), bytes.size(), &handle)); }
  TwoBundles(const TwoBundles &) = delete;
  ~TwoBundles() { OK(olk_close(handle)); }
  operator olk_binary_t() const { return handle; }
};

static size_t in_plain_bundle(size_t entry) { return ENTRY_COUNT + entry; }

static olk_entry_t describe_entry(olk_binary_t binary, size_t index) {
  olk_entry_t entry = OLK_ENTRY_INIT;
  OK(olk_get_entry(binary, index, &entry));
  return entry;
}

static const char *kpack_key(olk_binary_t binary, size_t index) {
  const char *key = "not set";
  OK(olk_entry_kpack_key(binary, index, &key));
  return key;
}

static std::string read_entry(olk_binary_t binary, size_t index) {
  size_t size;
  OK(olk_read_entry(binary, index, nullptr, &size));
  std::string bytes(size, '?');
  OK(olk_read_entry(binary, index, bytes.data(), &size));
  return bytes;
}

static size_t select_entry(olk_binary_t binary, size_t bundle, const char *target) {
  size_t index;
  OK(olk_select_entry(binary, bundle, target, &index));
  return index;
}

// This must stay the first case.
CASE(there_is_no_error_at_first) { CHECK(olk_last_error() == std::string()); }

CASE(the_version_has_several_parts) { CHECK(contains(olk_version(), ".")); }

CASE(entries_are_counted_through_all_bundles) {
  TwoBundles binary;
  size_t count;
  OK(olk_entry_count(binary, &count));
  CHECK(count == size_t(BUNDLE_COUNT) * ENTRY_COUNT);
}

CASE(a_compressed_entry_is_described_without_its_bytes) {
  TwoBundles binary;
  olk_entry_t entry = describe_entry(binary, GFX1100);
  CHECK(entry.id == std::string("hipv4-amdgcn-amd-amdhsa--gfx1100"));
  CHECK(entry.target == std::string("gfx1100"));
  CHECK(entry.bundle == COMPRESSED_BUNDLE);
  CHECK(entry.size == fixture("gfx1100.co").size());
  CHECK(entry.compression == OLK_COMPRESSION_ZSTD);
  CHECK(entry.data == nullptr);
  CHECK(kpack_key(binary, GFX1100) == nullptr);
}

CASE(a_plain_entry_points_into_the_callers_memory) {
  TwoBundles binary;
  const char *plain_bundle = binary.bytes.data() + fixture("sample.hipfb").size();
  olk_entry_t entry = describe_entry(binary, in_plain_bundle(GFX1100));
  CHECK(entry.bundle == PLAIN_BUNDLE);
  CHECK(entry.compression == OLK_COMPRESSION_NONE);
  CHECK(entry.data == plain_bundle + OFFSET_OF_GFX1100);
}

CASE(compressed_and_plain_entries_read_alike) {
  TwoBundles binary;
  for (size_t index = 0; index < ENTRY_COUNT; index++) {
    CHECK(read_entry(binary, index) == read_entry(binary, in_plain_bundle(index)));
  }
  CHECK(read_entry(binary, GFX1100) == fixture("gfx1100.co"));
}

CASE(the_best_entry_for_a_target_is_selected) {
  TwoBundles binary;
  CHECK(select_entry(binary, OLK_ANY_BUNDLE, "gfx90a:sramecc+:xnack-") == GFX90A_XNACK_OFF);
  CHECK(select_entry(binary, OLK_ANY_BUNDLE, "amdgcn-amd-amdhsa--gfx1100") == GFX1100);
  CHECK(select_entry(binary, OLK_ANY_BUNDLE, "gfx906:xnack+") == GFX9_GENERIC);
}

CASE(selecting_can_be_kept_to_one_bundle) {
  TwoBundles binary;
  CHECK(select_entry(binary, PLAIN_BUNDLE, "gfx1100") == in_plain_bundle(GFX1100));
  size_t index;
  CHECK(olk_select_entry(binary, BUNDLE_COUNT, "gfx1100", &index) == OLK_INVALID_ARGUMENT);
}

CASE(all_of_a_targets_code_is_selected_at_once) {
  TwoBundles binary;
  size_t count;
  OK(olk_select_all(binary, "gfx906", nullptr, &count));
  CHECK(count == BUNDLE_COUNT);

  size_t indices[BUNDLE_COUNT] = {};
  count = BUNDLE_COUNT - 1;
  CHECK(olk_select_all(binary, "gfx906", indices, &count) == OLK_BUFFER_TOO_SMALL);
  CHECK(indices[0] == 0);
  OK(olk_select_all(binary, "gfx906", indices, &count));
  CHECK(indices[COMPRESSED_BUNDLE] == GFX9_GENERIC);
  CHECK(indices[PLAIN_BUNDLE] == in_plain_bundle(GFX9_GENERIC));

  CHECK(olk_select_all(binary, "gfx1103", indices, &count) == OLK_NOT_FOUND);
  CHECK(last_error_has("gfx9-generic, gfx90a"));
}

CASE(what_is_no_device_has_no_target) {
  size_t size;
  CHECK(olk_device_target(nullptr, nullptr, &size) == OLK_INVALID_ARGUMENT);
  CHECK(olk_device_target(&size, nullptr, &size) == OLK_INVALID_ARGUMENT);
}

CASE(selecting_an_absent_target_lists_those_that_are_there) {
  TwoBundles binary;
  size_t index;
  CHECK(olk_select_entry(binary, COMPRESSED_BUNDLE, "gfx1103", &index) == OLK_NOT_FOUND);
  CHECK(last_error_has("gfx9-generic, gfx90a:xnack+, gfx90a:xnack-, gfx1100"));
}

CASE(selecting_an_impossible_target_says_what_is_wrong) {
  TwoBundles binary;
  size_t index;
  olk_status_t status = olk_select_entry(binary, COMPRESSED_BUNDLE, "gfx1100:xnack+", &index);
  CHECK(status == OLK_INVALID_ARGUMENT);
  CHECK(last_error_has("no feature 'xnack'"));
}

CASE(metadata_comes_as_json) {
  TwoBundles binary;
  size_t size;
  OK(olk_entry_metadata(binary, GFX1100, nullptr, &size));
  std::string json(size, '?');
  OK(olk_entry_metadata(binary, GFX1100, json.data(), &size));
  CHECK(json.back() == '\0');
  CHECK(contains(json, R"(".name":"mirror")"));
  CHECK(contains(json, R"(".wavefront_size":32)"));
}

CASE(a_buffer_that_is_too_short_is_left_alone) {
  TwoBundles binary;
  size_t needed;
  OK(olk_entry_metadata(binary, GFX1100, nullptr, &needed));
  std::string json(needed, '?');
  size_t size = needed - 1;
  CHECK(olk_entry_metadata(binary, GFX1100, json.data(), &size) == OLK_BUFFER_TOO_SMALL);
  CHECK(size == needed);
  CHECK(json == std::string(needed, '?'));
}

CASE(the_hosts_entry_has_no_metadata) {
  TwoBundles binary;
  size_t size;
  CHECK(olk_entry_metadata(binary, HOST, nullptr, &size) == OLK_BAD_INPUT);
}

CASE(a_caller_with_an_older_struct_gets_only_its_fields) {
  TwoBundles binary;
  olk_entry_t entry = OLK_ENTRY_INIT;
  entry.struct_size = offsetof(olk_entry_t, target);
  OK(olk_get_entry(binary, GFX1100, &entry));
  CHECK(entry.id != nullptr);
  CHECK(entry.target == nullptr);
}

CASE(a_caller_with_a_newer_struct_is_told_how_much_was_filled) {
  constexpr int UNTOUCHED = 7;
  struct NewerEntry {
    olk_entry_t known;
    int later_field;
  };
  TwoBundles binary;
  NewerEntry entry = {OLK_ENTRY_INIT, UNTOUCHED};
  entry.known.struct_size = sizeof entry;
  OK(olk_get_entry(binary, GFX1100, &entry.known));
  CHECK(entry.known.struct_size == sizeof(olk_entry_t));
  CHECK(entry.later_field == UNTOUCHED);
}

CASE(a_bad_index_or_a_null_pointer_is_refused) {
  TwoBundles binary;
  olk_entry_t entry = OLK_ENTRY_INIT;
  size_t past_the_end = in_plain_bundle(ENTRY_COUNT);
  CHECK(olk_get_entry(binary, past_the_end, &entry) == OLK_INVALID_ARGUMENT);
  CHECK(olk_get_entry(binary, HOST, nullptr) == OLK_INVALID_ARGUMENT);
  CHECK(olk_read_entry(binary, GFX1100, nullptr, nullptr) == OLK_INVALID_ARGUMENT);
}

CASE(a_closed_or_null_handle_is_refused) {
  olk_binary_t closed = TwoBundles().handle;
  CHECK(olk_close(closed) == OLK_INVALID_ARGUMENT);
  size_t count;
  CHECK(olk_entry_count(/*binary=*/0, &count) == OLK_INVALID_ARGUMENT);
}

// A copy that ends where readable memory does, so that reading one byte too many crashes.
static const void *copy_to_end_of_memory(const std::string &bytes) {
  // A whole number of pages on any system.
  constexpr size_t ROOM = 1 << 16;
  CHECK(bytes.size() <= ROOM);
  void *pages = mmap(nullptr, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  char *end = static_cast<char *>(pages) + ROOM;
  CHECK(mprotect(end, ROOM, PROT_NONE) == 0);
  return std::memcpy(end - bytes.size(), bytes.data(), bytes.size());
}

static void check_opens_as_bundle(const void *pointer) {
  olk_binary_t binary;
  OK(olk_open_bundle(pointer, &binary));
  CHECK(read_entry(binary, GFX1100) == fixture("gfx1100.co"));
  OK(olk_close(binary));
}

// What Clang's code passes to __hipRegisterFatBinary.
struct FatBinaryWrapper {
  uint32_t magic = 0x48495046; // "HIPF"
  uint32_t version = 1;
  const void *bundle = nullptr;
  const void *unused = nullptr;
};

CASE(a_bundle_of_unknown_size_is_read_no_further_than_its_end) {
  for (const char *name : {"plain.hipfb", "sample.hipfb"}) {
    FatBinaryWrapper wrapper;
    wrapper.bundle = copy_to_end_of_memory(fixture(name));
    check_opens_as_bundle(wrapper.bundle);
    check_opens_as_bundle(&wrapper);
  }
}

CASE(a_fatbin_is_opened_by_its_wrapper_and_gives_the_nearest_cubin) {
  constexpr uint32_t CUDA_WRAPPER_MAGIC = 0x466243b1;
  FatBinaryWrapper wrapper;
  wrapper.magic = CUDA_WRAPPER_MAGIC;
  wrapper.bundle = copy_to_end_of_memory(fixture("nvidia/lz4.fatbin"));
  olk_binary_t binary;
  OK(olk_open_bundle(&wrapper, &binary));

  size_t cubin = select_entry(binary, OLK_ANY_BUNDLE, "sm_89");
  CHECK(describe_entry(binary, cubin).compression == OLK_COMPRESSION_LZ4);
  CHECK(read_entry(binary, cubin) == fixture("nvidia/sm_86.cubin"));
  size_t ptx = select_entry(binary, OLK_ANY_BUNDLE, "sm_120");
  CHECK(contains(read_entry(binary, ptx), ".target sm_80"));
  OK(olk_close(binary));
}

CASE(a_pointer_to_no_bundle_is_refused) {
  olk_binary_t binary;
  CHECK(olk_open_bundle("text", &binary) == OLK_BAD_INPUT);
  CHECK(olk_open_bundle(nullptr, &binary) == OLK_INVALID_ARGUMENT);
}

CASE(a_cut_bundle_is_refused_with_the_offset_of_its_entry) {
  constexpr size_t INSIDE_GFX1100 = 5000;
  std::string plain = fixture("plain.hipfb");
  olk_binary_t binary;
  CHECK(olk_open_memory(plain.data(), INSIDE_GFX1100, &binary) == OLK_BAD_INPUT);
  CHECK(last_error_has("at offset 4096"));
}

CASE(an_absent_file_is_named_in_the_error) {
  olk_binary_t binary;
  CHECK(olk_open_path("no such file", &binary) == OLK_IO_ERROR);
  CHECK(last_error_has("no such file"));
}

CASE(an_archive_is_opened_by_its_path) {
  constexpr size_t FIRST_DEVICE_ENTRY = 1;
  std::string path = fixtures + "/gnu.a";
  olk_binary_t binary;
  OK(olk_open_path(path.c_str(), &binary));
  CHECK(read_entry(binary, FIRST_DEVICE_ENTRY) == "code for gfx906");
  OK(olk_close(binary));
}

CASE(a_split_library_is_given_its_code_from_the_kpack_archives) {
  constexpr size_t SECOND_WRAPPER = 1;
  std::string path = fixtures + "/kpack/lib/libtwo.so";
  olk_binary_t binary;
  OK(olk_open_path(path.c_str(), &binary));
  size_t index = select_entry(binary, SECOND_WRAPPER, "gfx1100");
  CHECK(read_entry(binary, index) == fixture("spills.co"));

  CHECK(olk_select_entry(binary, SECOND_WRAPPER, "gfx1030", &index) == OLK_NOT_FOUND);
  CHECK(last_error_has("/kpack/.kpack/demo_gfx1030.kpack"));
  OK(olk_close(binary));
}

CASE(a_split_library_in_memory_is_refused_for_want_of_a_path) {
  std::string library = fixture("kpack/lib/libtwo.so");
  olk_binary_t binary;
  CHECK(olk_open_memory(library.data(), library.size(), &binary) == OLK_BAD_INPUT);
  CHECK(last_error_has("only from the library's own path"));
}

CASE(a_kpack_archive_is_opened_from_memory) {
  std::string archive = fixture("kpack/plain.kpack");
  olk_binary_t binary;
  OK(olk_open_memory(archive.data(), archive.size(), &binary));
  size_t index = select_entry(binary, OLK_ANY_BUNDLE, "gfx1100");
  CHECK(read_entry(binary, index) == "second for gfx1100");
  CHECK(kpack_key(binary, index) == std::string("a.so#2"));
  OK(olk_close(binary));
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "FIXTURES");
  fixtures = command_line.take_operand();
  if (!run_cases(command_line)) {
    return EXIT_FAILURE;
  }
  std::puts("the olk suite passed");
}
