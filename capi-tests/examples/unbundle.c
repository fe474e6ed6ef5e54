// Takes one GPU's code out of a bundle with COMGR's calls, in the order that HIP makes them.
//
//   unbundle BUNDLE hipv4-amdgcn-amd-amdhsa--gfx1100 > code.co
#include <amd_comgr/amd_comgr.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(amd_comgr_status_t status, const char *call) {
  if (status == AMD_COMGR_STATUS_SUCCESS)
    return;
  fprintf(stderr, "failed: %s\n", call);
  exit(1);
}

#define CHECK(call) check(call, #call)

static amd_comgr_data_t read_bundle(int file) {
  off_t size = lseek(file, 0, SEEK_END);
  amd_comgr_data_t bundle;
  CHECK(amd_comgr_create_data(AMD_COMGR_DATA_KIND_OBJ_BUNDLE, &bundle));
  CHECK(amd_comgr_set_data_from_file_slice(bundle, file, 0, size));
  CHECK(amd_comgr_set_data_name(bundle, "hipfatbin"));
  return bundle;
}

// An action reads one set of data objects, and fills another.
static amd_comgr_data_t unbundle(amd_comgr_data_t bundle, const char *entry_id) {
  amd_comgr_data_set_t input;
  amd_comgr_data_set_t output;
  CHECK(amd_comgr_create_data_set(&input));
  CHECK(amd_comgr_create_data_set(&output));
  CHECK(amd_comgr_data_set_add(input, bundle));

  amd_comgr_action_info_t info;
  CHECK(amd_comgr_create_action_info(&info));
  CHECK(amd_comgr_action_info_set_bundle_entry_ids(info, &entry_id, 1));
  CHECK(amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, info, input, output));

  // This is a reference of its own, so it outlives the set.
  amd_comgr_data_t code;
  CHECK(amd_comgr_action_data_get_data(output, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &code));

  CHECK(amd_comgr_destroy_data_set(input));
  CHECK(amd_comgr_destroy_data_set(output));
  CHECK(amd_comgr_destroy_action_info(info));
  return code;
}

static void print_code(amd_comgr_data_t code) {
  size_t size;
  CHECK(amd_comgr_get_data(code, &size, NULL));
  // The action succeeds even if the bundle lacks the ID. Its output is then empty.
  if (size == 0) {
    fprintf(stderr, "the bundle has no code for that ID\n");
    exit(1);
  }
  char *bytes = malloc(size);
  CHECK(amd_comgr_get_data(code, &size, bytes));
  fwrite(bytes, 1, size, stdout);
  free(bytes);
}

int main(int argc, char **argv) {
  int file = argc == 3 ? open(argv[1], O_RDONLY) : -1;
  if (file < 0) {
    fprintf(stderr, "usage: unbundle BUNDLE ENTRY-ID\n");
    return 2;
  }

  amd_comgr_data_t bundle = read_bundle(file);
  amd_comgr_data_t code = unbundle(bundle, argv[2]);
  print_code(code);
  CHECK(amd_comgr_release_data(code));
  CHECK(amd_comgr_release_data(bundle));
  return 0;
}
