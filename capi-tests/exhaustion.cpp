// Sizes that the caller or an input chooses, under a 2 GiB cap on address space: exhaustion
// FIXTURES
#include <offloadkit.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstring>

#include "comgr/client.h"
#undef OK
#include "ol/client.h"

const size_t LARGE = size_t(1200) << 20;
const auto EXHAUSTED = AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES;

// A compressed bundle whose one entry, for gfx906, is `size` zeros: a raw block for the table, then
// run-length blocks.
static Text zeros_compressed(uint64_t size) {
  auto number = [](uint64_t value, size_t width) {
    return Text(reinterpret_cast<char *>(&value), width);
  };
  Text id = "hip-" + AMD + "gfx906", stream("\x28\xb5\x2f\xfd\x00\x38", 6);
  Text table = "__CLANG_OFFLOAD_BUNDLE__" + number(1, 8) + number(56 + id.size(), 8) +
               number(size, 8) + number(id.size(), 8) + id;
  stream += number(table.size() << 3, 3) + table;
  for (uint64_t left = size >> 17; left--;)
    stream += number(1 << 20 | 2 | !left, 4);
  return Text("CCOB\3\0\1\0", 8) + number(32 + stream.size(), 8) + number(table.size() + size, 8) +
         number(0, 8) + stream;
}

int main(int, char **argv) {
  rlimit cap{size_t(2) << 30, size_t(2) << 30};
  CHECK(setrlimit(RLIMIT_AS, &cap) == 0);
  // There is no room for a second copy of this.
  char *large =
      static_cast<char *>(mmap(nullptr, LARGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(large != MAP_FAILED);
  CHECK(amd_comgr_set_data(Owned(KIND(BYTES), ""), LARGE, large) == EXHAUSTED);

  Text bomb = zeros_compressed(size_t(3) << 30);
  CHECK(unbundle(bomb, {"hip-" + AMD + "gfx906"}) == text(EXHAUSTED));
  olk_binary_t binary;
  size_t size = 0;
  CHECK(olk_open_memory(bomb.data(), bomb.size(), &binary) == OLK_SUCCESS);
  CHECK(olk_entry_metadata(binary, 0, nullptr, &size) == OLK_OUT_OF_MEMORY &&
        std::strstr(olk_last_error(), "cannot allocate"));

  void *block;
  ol_queue_handle_t queue;
  OK(olInit());
  auto host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  OK(olCreateQueue(host, &queue));
  FAILS(OUT_OF_RESOURCES, olMemAlloc(host, OL_ALLOC_TYPE_DEVICE, LARGE, &block));
  FAILS(OUT_OF_RESOURCES, olMemFill(queue, large, LARGE, large, LARGE));
  OK(olShutDown());

  // The library is none the worse.
  CHECK(unbundle(read_file(argv[1] + Text("/sample.hipfb")), {"hip-" + AMD + "gfx1100"})
            .find("SUCCESS") == 0);
  std::puts("every refusal was an error code");
}
