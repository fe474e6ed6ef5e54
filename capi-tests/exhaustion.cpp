// Running out of memory must be an error code: exhaustion FIXTURES [--list | CASE...]
//
// The process caps its own address space, and then asks for more, by an argument or by an input.
#include <offloadkit.h>
#include <sys/resource.h>

#include "bundles.h"
#include "cases.h"
#include "comgr/client.h"
#include "ol/client.h"

constexpr size_t MIB = size_t(1) << 20;
constexpr size_t ADDRESS_SPACE = 2048 * MIB;
// There is room for this once, but not twice.
constexpr size_t LARGE_SIZE = 1200 * MIB;
constexpr size_t BOMB_SIZE = 3072 * MIB;

static const Text BOMB_ID = "hip-" + AMD + "gfx906";

static Text fixtures;
// `LARGE_SIZE` zeros, which take up address space but no memory.
static char *large;

// Just enough of RFC 8878 to write a frame by hand.
namespace zstd {

constexpr uint32_t MAGIC = 0xfd2fb528;
constexpr char NO_OPTIONAL_FIELDS = 0x00;
constexpr char WINDOW_OF_128_KIB = 0x38;
constexpr size_t LARGEST_BLOCK = 128 * 1024;

enum BlockType : uint32_t { RAW = 0, RUN_LENGTH = 1 };

static Text block_header(BlockType type, size_t size, bool is_last) {
  constexpr size_t HEADER_SIZE = 3;
  constexpr int TYPE_SHIFT = 1;
  constexpr int SIZE_SHIFT = 3;
  return little_endian(size << SIZE_SHIFT | type << TYPE_SHIFT | is_last, HEADER_SIZE);
}

// A frame that decodes to `start` and then `zero_count` zeros, which must fill whole blocks.
static Text frame_ending_in_zeros(const Text &start, size_t zero_count) {
  Text frame = le32(MAGIC) + NO_OPTIONAL_FIELDS + WINDOW_OF_128_KIB;
  frame += block_header(RAW, start.size(), /*is_last=*/false) + start;
  for (size_t left = zero_count; left > 0; left -= LARGEST_BLOCK) {
    frame += block_header(RUN_LENGTH, LARGEST_BLOCK, /*is_last=*/left == LARGEST_BLOCK) + '\0';
  }
  return frame;
}

} // namespace zstd

// A small compressed bundle, whose one entry is larger than the address space.
static Text bomb() {
  constexpr uint16_t VERSION = 3;
  constexpr uint16_t METHOD_ZSTD = 1;
  constexpr size_t HEADER_SIZE = 32;
  constexpr uint64_t UNCHECKED_HASH = 0;

  Text table = bundle_table({{BOMB_ID, BOMB_SIZE}});
  Text frame = zstd::frame_ending_in_zeros(table, BOMB_SIZE);
  Text header = "CCOB" + le16(VERSION) + le16(METHOD_ZSTD);
  header += le64(HEADER_SIZE + frame.size());
  header += le64(table.size() + BOMB_SIZE);
  header += le64(UNCHECKED_HASH);
  return header + frame;
}

CASE(comgr_cannot_copy_large_data) {
  Owned data(KIND(BYTES), "");
  CHECK(amd_comgr_set_data(data, LARGE_SIZE, large) == AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES);
}

CASE(comgr_cannot_unbundle_a_bomb) {
  CHECK(unbundle(bomb(), {BOMB_ID}) == text(AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES));
}

CASE(our_api_cannot_read_the_metadata_of_a_bomb) {
  Text bundle = bomb();
  olk_binary_t binary;
  CHECK(olk_open_memory(bundle.data(), bundle.size(), &binary) == OLK_SUCCESS);
  size_t size = 0;
  CHECK(olk_entry_metadata(binary, /*index=*/0, nullptr, &size) == OLK_OUT_OF_MEMORY);
  CHECK(contains(olk_last_error(), "cannot allocate"));
  CHECK(olk_close(binary) == OLK_SUCCESS);
}

CASE(a_file_may_not_hold_many_bombs) {
  Text bundles = bomb() + bomb() + bomb();
  olk_binary_t binary;
  CHECK(olk_open_memory(bundles.data(), bundles.size(), &binary) == OLK_BAD_INPUT);
  CHECK(contains(olk_last_error(), "bytes of content in a file of this size"));
}

CASE(a_table_too_large_for_memory_is_refused) {
  constexpr size_t ENTRY_COUNT = 1000000;
  Text bundle = bundle_table(std::vector<TableRow>(ENTRY_COUNT, {BOMB_ID, 0}));
  const rlimit lower_cap = {LARGE_SIZE + 450 * MIB, ADDRESS_SPACE};
  CHECK(setrlimit(RLIMIT_AS, &lower_cap) == 0);
  olk_binary_t binary;
  CHECK(olk_open_memory(bundle.data(), bundle.size(), &binary) == OLK_OUT_OF_MEMORY);
  const rlimit usual_cap = {ADDRESS_SPACE, ADDRESS_SPACE};
  CHECK(setrlimit(RLIMIT_AS, &usual_cap) == 0);
}

CASE(the_host_device_cannot_allocate_a_large_block) {
  OK(olInit());
  void *block;
  FAILS(OUT_OF_RESOURCES, olMemAlloc(host_device(), OL_ALLOC_TYPE_DEVICE, LARGE_SIZE, &block));
  OK(olShutDown());
}

CASE(a_queue_cannot_copy_a_large_pattern) {
  OK(olInit());
  ol_queue_handle_t queue;
  OK(olCreateQueue(host_device(), &queue));
  FAILS(OUT_OF_RESOURCES, olMemFill(queue, large, LARGE_SIZE, large, LARGE_SIZE));
  OK(olShutDown());
}

static void check_that_the_library_still_works() {
  Text answer = unbundle(read_file(fixtures + "/sample.hipfb"), {"hip-" + AMD + "gfx1100"});
  CHECK(answer.find("SUCCESS") == 0);
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "FIXTURES");
  fixtures = command_line.take_operand();

  const rlimit cap = {ADDRESS_SPACE, ADDRESS_SPACE};
  CHECK(setrlimit(RLIMIT_AS, &cap) == 0);
  void *zeros = mmap(nullptr, LARGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(zeros != MAP_FAILED);
  large = static_cast<char *>(zeros);

  CaseHooks hooks;
  hooks.after = check_that_the_library_still_works;
  if (!run_cases(command_line, hooks)) {
    return EXIT_FAILURE;
  }
  std::puts("every refusal was an error code");
}
