// Takes one GPU's code out of a bundle with COMGR's calls, in the order that HIP makes them.
//
//   unbundle BUNDLE hipv4-amdgcn-amd-amdhsa--gfx1100 > code.co
#include <amd_comgr/amd_comgr.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRY(call)                                                                                  \
  if ((call) != AMD_COMGR_STATUS_SUCCESS) {                                                        \
    fprintf(stderr, "failed: %s\n", #call);                                                        \
    return 1;                                                                                      \
  }

int main(int argc, char **argv) {
  int file = argc == 3 ? open(argv[1], O_RDONLY) : -1;
  if (file < 0)
    return fprintf(stderr, "usage: unbundle BUNDLE ENTRY-ID\n"), 2;

  amd_comgr_data_t bundle, code;
  amd_comgr_data_set_t input, output;
  amd_comgr_action_info_t info;
  const char *ids[] = {argv[2]};
  TRY(amd_comgr_create_data(AMD_COMGR_DATA_KIND_OBJ_BUNDLE, &bundle))
  TRY(amd_comgr_set_data_from_file_slice(bundle, file, 0, lseek(file, 0, SEEK_END)))
  TRY(amd_comgr_set_data_name(bundle, "hipfatbin"))
  TRY(amd_comgr_create_data_set(&input))
  TRY(amd_comgr_create_data_set(&output))
  TRY(amd_comgr_data_set_add(input, bundle))
  TRY(amd_comgr_create_action_info(&info))
  TRY(amd_comgr_action_info_set_bundle_entry_ids(info, ids, 1))
  TRY(amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, info, input, output))
  TRY(amd_comgr_action_data_get_data(output, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &code))

  size_t size;
  TRY(amd_comgr_get_data(code, &size, NULL))
  if (size == 0)
    return fprintf(stderr, "the bundle has no code for that ID\n"), 1;
  char *bytes = malloc(size);
  TRY(amd_comgr_get_data(code, &size, bytes))
  fwrite(bytes, 1, size, stdout);

  free(bytes);
  TRY(amd_comgr_release_data(code))
  TRY(amd_comgr_release_data(bundle))
  TRY(amd_comgr_destroy_data_set(input))
  TRY(amd_comgr_destroy_data_set(output))
  TRY(amd_comgr_destroy_action_info(info))
  return 0;
}
