// Times HIP's sequences of COMGR calls. Reading the files and hashing the results are not timed.
//
//   OUTPUT_SIZE=BYTES comgr unbundle ENTRY-ID FILE...
//   OUTPUT_SIZE=BYTES comgr metadata - FILE...
#include "../../capi-tests/comgr/client.h"
#include "measure.h"

// Where each file's result is copied. It is made beforehand, so that its page faults are not timed.
static Text result;
// A hash of all the results, which must be the same on both libraries.
static uint32_t hash;

static void hash_result(size_t size) {
  const char *bytes = result.data();
  for (size_t index = 0; index < size; index++)
    hash = hash * 31 + bytes[index];
}

// Copies an entry into `result`, and gives its size.
static size_t copy_entry(const Text &bundle, const char *id) {
  Action action;
  OK(amd_comgr_data_set_add(action.input, Owned(KIND(OBJ_BUNDLE), bundle, "hipfatbin")));
  action.ask_for({id});
  OK(action.run(AMD_COMGR_ACTION_UNBUNDLE));

  Data output;
  OK(amd_comgr_action_data_get_data(action.output, KIND(EXECUTABLE), 0, &output));
  // HIP reads the name to learn which entry it has, so that is part of the cost.
  FETCH(get_data_name, output);
  size_t size;
  OK(amd_comgr_get_data(output, &size, nullptr));
  CHECK(size > 0 && size <= result.size());
  OK(amd_comgr_get_data(output, &size, result.data()));
  OK(amd_comgr_release_data(output));
  return size;
}

static void append_strings(Node node, size_t *used);

static amd_comgr_status_t append_pair(Node key, Node value, void *used) {
  append_strings(key, static_cast<size_t *>(used));
  append_strings(value, static_cast<size_t *>(used));
  return AMD_COMGR_STATUS_SUCCESS;
}

// Copies every string under a node into `result`, after the bytes that are already `used`.
static void append_strings(Node node, size_t *used) {
  amd_comgr_metadata_kind_t kind;
  OK(amd_comgr_get_metadata_kind(node, &kind));
  if (kind == AMD_COMGR_METADATA_KIND_STRING) {
    size_t size;
    OK(amd_comgr_get_metadata_string(node, &size, nullptr));
    CHECK(*used + size <= result.size());
    OK(amd_comgr_get_metadata_string(node, &size, &result[*used]));
    *used += size;
  } else if (kind == AMD_COMGR_METADATA_KIND_MAP) {
    OK(amd_comgr_iterate_map_metadata(node, append_pair, used));
  } else {
    size_t count;
    OK(amd_comgr_get_metadata_list_size(node, &count));
    for (size_t index = 0; index < count; index++) {
      Node item;
      OK(amd_comgr_index_list_metadata(node, index, &item));
      append_strings(item, used);
      OK(amd_comgr_destroy_metadata(item));
    }
  }
}

// Copies the strings of a code object's metadata into `result`, and gives their size.
static size_t copy_metadata(const Text &code_object) {
  Node root;
  OK(amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), code_object), &root));
  size_t used = 0;
  append_strings(root, &used);
  OK(amd_comgr_destroy_metadata(root));
  return used;
}

int main(int argc, char **argv) {
  const char *output_size = std::getenv("OUTPUT_SIZE");
  CHECK(argc >= 3 && output_size);
  bool is_unbundling = argv[1] == Text("unbundle");
  const char *id = argv[2];
  result.resize(std::stoul(output_size));

  double total = 0;
  for (int index = 3; index < argc; index++) {
    Text file = read_file(argv[index]);
    size_t size;
    total += seconds([&] { size = is_unbundling ? copy_entry(file, id) : copy_metadata(file); });
    hash_result(size);
  }
  report("seconds", total);
  report("hash", hash);
  report_peak_memory();
}
