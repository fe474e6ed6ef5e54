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

static const char *gpu_name(void) {
  const char *name = getenv("GPU");
  return name ? name : "gfx1100";
}

static void print_entry(olk_binary_t binary, size_t index) {
  olk_entry_t entry = OLK_ENTRY_INIT;
  check(olk_get_entry(binary, index, &entry));
  const char *storage = entry.compression == OLK_COMPRESSION_NONE ? "plain" : "compressed";
  printf("%s, %s:\n", entry.target, storage);
}

static void print_kernels(olk_binary_t binary, size_t index) {
  // With no buffer, the call gives the size that is needed.
  size_t size;
  check(olk_entry_metadata(binary, index, NULL, &size));
  char *json = malloc(size);
  check(olk_entry_metadata(binary, index, json, &size));

  // Each kernel has ".symbol":"NAME.kd". A real runtime would use a JSON parser.
  const char *key = "\".symbol\":\"";
  const char *found = strstr(json, key);
  while (found) {
    const char *name = found + strlen(key);
    int length = strcspn(name, ".\"");
    printf("  %.*s\n", length, name);
    found = strstr(name, key);
  }
  free(json);
}

// Each object's constructor calls this, and its destructor passes the result to the next function.
void *__hipRegisterFatBinary(const void *wrapper) {
  olk_binary_t *binary = malloc(sizeof *binary);
  check(olk_open_bundle(wrapper, binary));
  size_t index;
  check(olk_select_entry(*binary, OLK_ANY_BUNDLE, gpu_name(), &index));
  print_entry(*binary, index);
  print_kernels(*binary, index);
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
