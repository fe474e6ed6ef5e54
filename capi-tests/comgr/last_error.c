// Makes one COMGR call fail, and prints its status and what olk_last_error then says.
//
//   last_error CASE CODE_OBJECT

#include <amd_comgr/amd_comgr.h>
#include <fcntl.h>
#include <offloadkit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *code_object_path;

static void must_succeed(amd_comgr_status_t status) {
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    fprintf(stderr, "a preparing call failed: %s\n", olk_last_error());
    exit(1);
  }
}

static amd_comgr_data_t new_data(void) {
  amd_comgr_data_t data;
  must_succeed(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
  return data;
}

static amd_comgr_status_t null_pointer(void) {
  amd_comgr_metadata_node_t node;
  return amd_comgr_get_isa_metadata(NULL, &node);
}

static amd_comgr_status_t stale_handle(void) {
  amd_comgr_data_t data = new_data();
  must_succeed(amd_comgr_release_data(data));
  return amd_comgr_release_data(data);
}

static amd_comgr_status_t unknown_enumerator(void) {
  amd_comgr_data_t data;
  return amd_comgr_create_data(AMD_COMGR_DATA_KIND_LAST + 1, &data);
}

static amd_comgr_status_t slice_past_the_end(void) {
  int file = open(code_object_path, O_RDONLY);
  off_t size = lseek(file, 0, SEEK_END);
  amd_comgr_data_t data;
  must_succeed(amd_comgr_create_data(AMD_COMGR_DATA_KIND_FATBIN, &data));
  must_succeed(amd_comgr_set_data_from_file_slice(data, file, size, 1));

  amd_comgr_code_object_info_t query = {"amdgcn-amd-amdhsa--gfx1100", 0, 0};
  return amd_comgr_lookup_code_object(data, &query, 1);
}

static amd_comgr_status_t missing_key(void) {
  int file = open(code_object_path, O_RDONLY);
  off_t size = lseek(file, 0, SEEK_END);
  amd_comgr_data_t data = new_data();
  must_succeed(amd_comgr_set_data_from_file_slice(data, file, 0, size));

  amd_comgr_metadata_node_t root;
  amd_comgr_metadata_node_t value;
  must_succeed(amd_comgr_get_data_metadata(data, &root));
  return amd_comgr_metadata_lookup(root, "absent", &value);
}

static amd_comgr_status_t two_failures(void) {
  null_pointer();
  return missing_key();
}

static amd_comgr_status_t success_after_a_failure(void) {
  size_t count;
  missing_key();
  return amd_comgr_get_isa_count(&count);
}

static const struct {
  const char *name;
  amd_comgr_status_t (*run)(void);
} CASES[] = {
    {"null_pointer", null_pointer},
    {"stale_handle", stale_handle},
    {"unknown_enumerator", unknown_enumerator},
    {"slice_past_the_end", slice_past_the_end},
    {"missing_key", missing_key},
    {"two_failures", two_failures},
    {"success_after_a_failure", success_after_a_failure},
};

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: last_error CASE CODE_OBJECT\n");
    return 2;
  }
  code_object_path = argv[2];
  for (size_t index = 0; index < sizeof CASES / sizeof CASES[0]; index++) {
    if (strcmp(CASES[index].name, argv[1]) == 0) {
      const char *status_name;
      must_succeed(amd_comgr_status_string(CASES[index].run(), &status_name));
      printf("%s: %s", status_name, olk_last_error());
      return 0;
    }
  }
  fprintf(stderr, "there is no case called %s\n", argv[1]);
  return 2;
}
