// Runs kernel.c on the host device, and prints the longest sequence that it found: grid kernel.so
#include <offload/OffloadAPI.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  GROUPS = 4096,
  GROUP_SIZE = 256,
  ITEMS = GROUPS * GROUP_SIZE,
  LARGEST_IMAGE = 1 << 20,
};

static void check(ol_result_t error) {
  if (error == OL_SUCCESS)
    return;
  fprintf(stderr, "%s\n", error->Details);
  exit(1);
}

static bool remember(ol_device_handle_t device, void *last) {
  *(ol_device_handle_t *)last = device;
  return true;
}

// The host comes after every GPU.
static ol_device_handle_t find_host(void) {
  ol_device_handle_t last;
  check(olIterateDevices(remember, &last));
  return last;
}

static ol_symbol_handle_t load_kernel(ol_device_handle_t device, FILE *file) {
  static char image[LARGEST_IMAGE];
  size_t image_size = fread(image, 1, sizeof image, file);

  ol_program_handle_t program;
  check(olCreateProgram(device, image, image_size, &program));
  ol_symbol_handle_t kernel;
  check(olGetSymbol(program, "collatz", OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

static void print_longest(const uint32_t *steps) {
  size_t longest = 0;
  for (size_t item = 0; item < ITEMS; item++) {
    if (steps[item] > steps[longest])
      longest = item;
  }
  printf("%zu takes %u steps\n", longest + 1, steps[longest]);
}

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) {
    fprintf(stderr, "usage: grid kernel.so\n");
    return 2;
  }

  check(olInit());
  ol_device_handle_t host = find_host();
  ol_symbol_handle_t kernel = load_kernel(host, file);
  fclose(file);

  uint32_t *steps;
  check(olMemAlloc(host, OL_ALLOC_TYPE_MANAGED, ITEMS * sizeof *steps, (void **)&steps));
  ol_queue_handle_t queue;
  check(olCreateQueue(host, &queue));

  ol_kernel_launch_size_args_t grid = {
      .Dimensions = 1,
      .NumGroups = {GROUPS, 1, 1},
      .GroupSize = {GROUP_SIZE, 1, 1},
  };
  // The kernel's one argument is the pointer `steps`.
  check(olLaunchKernel(queue, host, kernel, &steps, sizeof steps, &grid));
  check(olSyncQueue(queue));

  print_longest(steps);
  check(olShutDown());
  return 0;
}
