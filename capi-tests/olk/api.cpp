// OffloadKit's own API: api FIXTURES
#include <offloadkit.h>
#include <sys/mman.h>

#include <cstring>

#include "../check.h"

static bool said(const char *text) { return std::strstr(olk_last_error(), text); }

static olk_entry_t entry_of(olk_binary_t binary, size_t index) {
  olk_entry_t entry = OLK_ENTRY_INIT;
  CHECK(olk_get_entry(binary, index, &entry) == OLK_SUCCESS);
  return entry;
}

static std::string read_entry(olk_binary_t binary, size_t index) {
  size_t size;
  CHECK(olk_read_entry(binary, index, nullptr, &size) == OLK_SUCCESS);
  std::string bytes(size, '?');
  CHECK(olk_read_entry(binary, index, bytes.data(), &size) == OLK_SUCCESS);
  return bytes;
}

int main(int, char **argv) {
  std::string folder = argv[1], plain = read_file(folder + "/plain.hipfb"),
              compressed = read_file(folder + "/sample.hipfb");
  std::string code = read_file(folder + "/gfx1100.co"), both = compressed + plain;
  olk_binary_t binary;
  size_t index, size;
  CHECK(*olk_last_error() == '\0' && std::strchr(olk_version(), '.'));

  CHECK(olk_open_memory(both.data(), both.size(), &binary) == OLK_SUCCESS);
  CHECK(olk_entry_count(binary, &size) == OLK_SUCCESS && size == 10);
  olk_entry_t packed = entry_of(binary, 1), viewed = entry_of(binary, 6);
  CHECK(packed.id == std::string("hipv4-amdgcn-amd-amdhsa--gfx1100") &&
        packed.target == std::string("gfx1100"));
  CHECK(packed.bundle == 0 && packed.size == code.size() && !packed.data &&
        packed.compression == OLK_COMPRESSION_ZSTD);
  CHECK(viewed.bundle == 1 && viewed.data == both.data() + compressed.size() + 4096 &&
        viewed.compression == OLK_COMPRESSION_NONE);
  for (index = 0; index < 5; index++)
    CHECK(read_entry(binary, index) == read_entry(binary, index + 5));
  CHECK(read_entry(binary, 1) == code);

  for (auto [target, expected] : {std::pair{"gfx90a:sramecc+:xnack-", 4},
                                  {"amdgcn-amd-amdhsa--gfx1100", 1},
                                  {"gfx906:xnack+", 2}})
    CHECK(olk_select_entry(binary, OLK_ANY_BUNDLE, target, &index) == OLK_SUCCESS &&
          index == size_t(expected));
  CHECK(olk_select_entry(binary, 1, "gfx1100", &index) == OLK_SUCCESS && index == 6);
  CHECK(olk_select_entry(binary, 0, "gfx1103", &index) == OLK_NOT_FOUND &&
        said("gfx1100, gfx9-generic, gfx90a:xnack+, gfx90a:xnack-"));
  CHECK(olk_select_entry(binary, 2, "gfx1100", &index) == OLK_INVALID_ARGUMENT);
  CHECK(olk_select_entry(binary, 0, "gfx1100:xnack+", &index) == OLK_INVALID_ARGUMENT &&
        said("no feature 'xnack'"));

  CHECK(olk_entry_metadata(binary, 1, nullptr, &size) == OLK_SUCCESS);
  std::string json(size--, '?');
  CHECK(olk_entry_metadata(binary, 1, json.data(), &size) == OLK_BUFFER_TOO_SMALL &&
        size == json.size() && json[0] == '?');
  CHECK(olk_entry_metadata(binary, 1, json.data(), &size) == OLK_SUCCESS && json.back() == '\0');
  CHECK(json.find("\".name\":\"mirror\"") != std::string::npos &&
        json.find("\".wavefront_size\":32") != std::string::npos);
  CHECK(olk_entry_metadata(binary, 0, nullptr, &size) == OLK_BAD_INPUT &&
        olk_read_entry(binary, 1, nullptr, nullptr) == OLK_INVALID_ARGUMENT);

  // Callers built against a shorter or a longer struct.
  struct {
    olk_entry_t entry;
    int later;
  } longer = {OLK_ENTRY_INIT, 7};
  longer.entry.struct_size = offsetof(olk_entry_t, target);
  CHECK(olk_get_entry(binary, 1, &longer.entry) == OLK_SUCCESS && longer.entry.id &&
        !longer.entry.target);
  longer.entry.struct_size = sizeof longer;
  CHECK(olk_get_entry(binary, 1, &longer.entry) == OLK_SUCCESS &&
        longer.entry.struct_size == sizeof(olk_entry_t) && longer.later == 7);
  CHECK(olk_get_entry(binary, 10, &longer.entry) == OLK_INVALID_ARGUMENT &&
        olk_get_entry(binary, 0, nullptr) == OLK_INVALID_ARGUMENT);
  CHECK(olk_close(binary) == OLK_SUCCESS && olk_close(binary) == OLK_INVALID_ARGUMENT &&
        olk_entry_count(0, &size) == OLK_INVALID_ARGUMENT);

  // A bundle of unknown length that ends where readable memory does.
  const size_t room = 1 << 16;
  char *pages = static_cast<char *>(
      mmap(nullptr, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(mprotect(pages + room, room, PROT_NONE) == 0);
  for (const std::string &bundle : {plain, compressed}) {
    struct {
      uint32_t magic, version;
      const void *bundle, *spare;
    } wrapper = {0x48495046, 1,
                 std::memcpy(pages + room - bundle.size(), bundle.data(), bundle.size()), nullptr};
    for (const void *pointer : {wrapper.bundle, static_cast<const void *>(&wrapper)})
      CHECK(olk_open_bundle(pointer, &binary) == OLK_SUCCESS && read_entry(binary, 1) == code &&
            olk_close(binary) == OLK_SUCCESS);
  }
  CHECK(olk_open_bundle("text", &binary) == OLK_BAD_INPUT &&
        olk_open_bundle(nullptr, &binary) == OLK_INVALID_ARGUMENT);
  CHECK(olk_open_memory(plain.data(), 5000, &binary) == OLK_BAD_INPUT && said("at offset 4096"));
  CHECK(olk_open_path("no such file", &binary) == OLK_IO_ERROR && said("no such file"));
  CHECK(olk_open_path((folder + "/gnu.a").c_str(), &binary) == OLK_SUCCESS &&
        read_entry(binary, 1) == "code for gfx906");
  CHECK(olk_close(binary) == OLK_SUCCESS);
  std::puts("the olk suite passed");
}
