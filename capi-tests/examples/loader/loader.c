// A miniature HIP runtime. Link it with objects that clang compiled from HIP: their constructors
// hand it each fat binary, and it prints the kernels that the GPU named by $GPU would get.
#include <offloadkit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(olk_status_t status) {
  if (status == OLK_SUCCESS)
    return;
  fprintf(stderr, "loader: %s\n", olk_last_error());
  exit(1);
}

void *__hipRegisterFatBinary(const void *wrapper) {
  olk_binary_t *binary = malloc(sizeof *binary);
  olk_entry_t entry = OLK_ENTRY_INIT;
  size_t index, size;
  check(olk_open_bundle(wrapper, binary));
  check(
      olk_select_entry(*binary, OLK_ANY_BUNDLE, getenv("GPU") ? getenv("GPU") : "gfx1100", &index));
  check(olk_get_entry(*binary, index, &entry));
  printf("%s, %s:\n", entry.target,
         entry.compression == OLK_COMPRESSION_NONE ? "plain" : "compressed");

  check(olk_entry_metadata(*binary, index, NULL, &size));
  char *json = malloc(size);
  check(olk_entry_metadata(*binary, index, json, &size));
  // A real runtime would use a JSON parser.
  const char *key = "\".symbol\":\"";
  for (const char *at = json; (at = strstr(at, key));) {
    at += strlen(key);
    printf("  %.*s\n", (int)strcspn(at, ".\""), at);
  }
  free(json);
  return binary;
}

void __hipUnregisterFatBinary(olk_binary_t *binary) {
  check(olk_close(*binary));
  free(binary);
}

// clang's code names these too. Nothing is launched here, so they have nothing to do.
void __hipRegisterFunction(void) {}
void __hipRegisterVar(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}

int main(void) { return 0; }
