// CPU versions of the kernels with which ROCr and HIP copy and fill memory.
// Nothing works without them: ROCr even uploads large code objects this way.
#include "simulator.h"

#include <string.h>

// ROCr's two kernels have no names, but each is launched with a fixed grid.
constexpr uint32_t ROCR_FILL_GRID = 64 * COMPUTE_UNITS;
constexpr uintptr_t WORD_SIZE = 4;

struct rocr_fill {
  char *start;
  char *end_of_bulk;
  char *end;
  uint32_t pattern;
};

// ROCr copies in phases, each of which starts where the one before it ended.
struct rocr_phase {
  const char *source;
  char *destination;
};

// For a source and a destination that are aligned alike.
struct rocr_aligned_copy {
  struct rocr_phase phases[4];
  const char *source_end;
};

struct rocr_misaligned_copy {
  struct rocr_phase phases[2];
  const char *source_end;
};

struct hip_copy {
  const char *source;
  char *destination;
  uint64_t size;
};

struct hip_fill {
  char *start;
  const char *pattern;
  uint32_t element_count;
  uint32_t element_size;
  char *end;
};

static void repeat(char *start, char *end, const void *pattern, size_t size) {
  for (char *place = start; place < end; place += size)
    memcpy(place, pattern, size);
}

static void rocr_copy(const void *arguments) {
  const struct rocr_phase *first = arguments;
  const struct rocr_aligned_copy *aligned = arguments;
  const struct rocr_misaligned_copy *misaligned = arguments;

  uintptr_t source_offset = (uintptr_t)first->source % WORD_SIZE;
  uintptr_t destination_offset = (uintptr_t)first->destination % WORD_SIZE;
  const char *end =
      source_offset == destination_offset ? aligned->source_end : misaligned->source_end;
  memmove(first->destination, first->source, end - first->source);
}

void run_rocr_kernel(const dispatch_packet *packet) {
  if (packet->grid_size_x == ROCR_FILL_GRID) {
    const struct rocr_fill *fill = packet->kernarg_address;
    repeat(fill->start, fill->end, &fill->pattern, sizeof fill->pattern);
  } else {
    rocr_copy(packet->kernarg_address);
  }
}

void run_hip_kernel(const struct kernel *kernel, const dispatch_packet *packet) {
  if (strcmp(kernel->name, "__amd_rocclr_copyBuffer") == 0) {
    const struct hip_copy *copy = packet->kernarg_address;
    memmove(on_host(copy->destination), on_host(copy->source), copy->size);
  } else if (strcmp(kernel->name, "__amd_rocclr_fillBufferAligned") == 0) {
    const struct hip_fill *fill = packet->kernarg_address;
    size_t pattern_size = fill->element_count * fill->element_size;
    char *start = on_host(fill->start);
    repeat(start, start + (fill->end - fill->start), fill->pattern, pattern_size);
  }
}
