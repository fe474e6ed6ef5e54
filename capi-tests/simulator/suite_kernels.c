// CPU versions of the device suite's kernels, in
// fixtures/sources/gpu_kernels.c, and of the one in docs/python.md. They take
// their arguments and sizes from the real packet, so a test fails if the library
// passes either wrongly.
#include "simulator.h"

#include <string.h>

struct axpy_arguments {
  float *y;
  const float *x;
  int count;
  float a;
};

struct store_arguments {
  int *to;
  short value;
};

struct mirror_arguments {
  int *out;
};

struct scale_arguments {
  float factor;
  float *values;
  int count;
};

static void axpy(const dispatch_packet *packet) {
  const struct axpy_arguments *arguments = packet->kernarg_address;
  int work_items = packet->grid_size_x;
  for (int item = 0; item < work_items && item < arguments->count; item++)
    arguments->y[item] += arguments->a * arguments->x[item];
}

static void store(const dispatch_packet *packet) {
  const struct store_arguments *arguments = packet->kernarg_address;
  *arguments->to = arguments->value;
}

static void bump(const struct image *image) {
  int *counter = find_variable(image, "counter");
  if (counter)
    *counter += 1;
}

static void mirror(const dispatch_packet *packet) {
  const struct mirror_arguments *arguments = packet->kernarg_address;
  int work_items = packet->workgroup_size_x;
  // The real kernel needs an int of shared memory for each work-item.
  if (packet->group_segment_size < work_items * sizeof(int))
    return;
  for (int item = 0; item < work_items; item++)
    arguments->out[item] = work_items - 1 - item;
}

static void scale(const dispatch_packet *packet) {
  const struct scale_arguments *arguments = packet->kernarg_address;
  int work_items = packet->grid_size_x;
  for (int item = 0; item < work_items && item < arguments->count; item++)
    arguments->values[item] *= arguments->factor;
}

void run_suite_kernel(const struct kernel *kernel, const dispatch_packet *packet) {
  if (strcmp(kernel->name, "axpy") == 0)
    axpy(packet);
  else if (strcmp(kernel->name, "store") == 0)
    store(packet);
  else if (strcmp(kernel->name, "bump") == 0)
    bump(&kernel->image);
  else if (strcmp(kernel->name, "mirror") == 0)
    mirror(packet);
  else if (strcmp(kernel->name, "scale") == 0)
    scale(packet);
}
