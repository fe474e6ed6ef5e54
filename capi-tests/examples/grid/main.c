// Runs the grid kernel on the host device: grid kernel.so
#include <offload/OffloadAPI.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUPS = 4096, GROUP_SIZE = 256 };

static void check(ol_result_t error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", error->Details);
  exit(1);
}

// The host comes last.
static bool keep(ol_device_handle_t device, void *last) {
  return *(ol_device_handle_t *)last = device, true;
}

int main(int argc, char **argv) {
  static char image[1 << 20];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return fprintf(stderr, "usage: grid kernel.so\n"), 2;
  size_t image_size = fread(image, 1, sizeof image, file);
  fclose(file);

  ol_device_handle_t host;
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  uint32_t *steps;
  ol_kernel_launch_size_args_t size = {1, {GROUPS, 1, 1}, {GROUP_SIZE, 1, 1}, 0};
  check(olInit());
  check(olIterateDevices(keep, &host));
  check(olCreateProgram(host, image, image_size, &program));
  check(olGetSymbol(program, "collatz", OL_SYMBOL_KIND_KERNEL, &kernel));
  check(olMemAlloc(host, OL_ALLOC_TYPE_MANAGED, sizeof *steps * GROUPS * GROUP_SIZE,
                   (void **)&steps));
  check(olCreateQueue(host, &queue));
  check(olLaunchKernel(queue, host, kernel, &steps, sizeof steps, &size));
  check(olSyncQueue(queue));

  size_t best = 0;
  for (size_t item = 0; item < GROUPS * GROUP_SIZE; item++)
    best = steps[item] > steps[best] ? item : best;
  printf("%zu takes %u steps\n", best + 1, steps[best]);
  check(olShutDown());
  return 0;
}
