// Times HIP's sequences of COMGR calls: comgr unbundle ID FILE... | comgr metadata - FILE...
// Reading the files and hashing the results are not timed.
#include <cstring>

#include "../../capi-tests/comgr/client.h"
#include "measure.h"

static uint32_t hash;
static Text code;

static void mix(const char *bytes, size_t size) {
  for (size_t index = 0; index < size; index++)
    hash = hash * 31 + bytes[index];
}

static double time_unbundling(const Text &bundle, const char *id) {
  size_t size;
  double elapsed = seconds([&] {
    Action action;
    Data output;
    OK(amd_comgr_data_set_add(action.input, Owned(KIND(OBJ_BUNDLE), bundle, "hipfatbin")));
    action.ask_for({id});
    OK(action.run(AMD_COMGR_ACTION_UNBUNDLE));
    OK(amd_comgr_action_data_get_data(action.output, KIND(EXECUTABLE), 0, &output));
    FETCH(get_data_name, output);
    OK(amd_comgr_get_data(output, &size, nullptr));
    CHECK(size > 0 && size <= code.size());
    OK(amd_comgr_get_data(output, &size, code.data()));
    OK(amd_comgr_release_data(output));
  });
  mix(code.data(), size);
  return elapsed;
}

// Appends every string to `code`.
static void visit(Node node, size_t *used) {
  amd_comgr_metadata_kind_t kind;
  size_t size;
  OK(amd_comgr_get_metadata_kind(node, &kind));
  if (kind == AMD_COMGR_METADATA_KIND_STRING) {
    OK(amd_comgr_get_metadata_string(node, &size, nullptr));
    CHECK(*used + size <= code.size());
    OK(amd_comgr_get_metadata_string(node, &size, &code[*used]));
    *used += size;
  } else if (kind == AMD_COMGR_METADATA_KIND_MAP) {
    auto pair = [](Node key, Node value, void *used) {
      visit(key, static_cast<size_t *>(used)), visit(value, static_cast<size_t *>(used));
      return AMD_COMGR_STATUS_SUCCESS;
    };
    OK(amd_comgr_iterate_map_metadata(node, pair, used));
  } else {
    OK(amd_comgr_get_metadata_list_size(node, &size));
    for (size_t index = 0; index < size; index++) {
      Node item;
      OK(amd_comgr_index_list_metadata(node, index, &item));
      visit(item, used);
      OK(amd_comgr_destroy_metadata(item));
    }
  }
}

static double time_metadata(const Text &elf) {
  size_t used = 0;
  double elapsed = seconds([&] {
    Node root;
    OK(amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), elf), &root));
    visit(root, &used);
    OK(amd_comgr_destroy_metadata(root));
  });
  mix(code.data(), used);
  return elapsed;
}

// The caller's buffer is made beforehand, of the size that $OUTPUT_SIZE gives, so that its page
// faults are not timed.
int main(int argc, char **argv) {
  code.resize(std::stoul(std::getenv("OUTPUT_SIZE")));
  double total = 0;
  for (int index = 3; index < argc; index++)
    total += argv[1] == Text("unbundle") ? time_unbundling(read_file(argv[index]), argv[2])
                                         : time_metadata(read_file(argv[index]));
  report("seconds", total);
  report("hash", hash);
  report_peak_memory();
}
