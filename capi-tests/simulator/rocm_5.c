// What differs in ROCm 5.2: how ROCr gives out its list of code objects, and
// the kernels with which HIP copies and fills.
#include "simulator.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

constexpr uint32_t WORD_SIZE = 4;
// As `tail`, this says that the copy counts bytes and not words.
constexpr uint32_t BYTEWISE = 8;
constexpr size_t ELEMENT_TYPES = 4;

// Its last word is partial, and has `tail` bytes.
struct copy {
  const char *source;
  char *destination;
  uint64_t source_offset;
  uint64_t destination_offset;
  uint64_t count;
  uint32_t tail;
};

// Its offsets and its count are in elements.
struct aligned_copy {
  const char *source;
  char *destination;
  uint64_t source_offset;
  uint64_t destination_offset;
  uint64_t count;
  uint32_t element_size;
};

struct fill {
  // For elements of 1, 2, 4 and 8 bytes. All but one are null.
  char *buffers[ELEMENT_TYPES];
  const char *pattern;
  uint32_t pattern_elements;
  uint64_t offset_elements;
  uint64_t repeats;
};

bool is_rocm_5;

// ROCr does without a debugger if this fails, and also exports its list.
int refuse_old_debugger(void) {
  void *rocr = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  set_loader_list(dlsym(rocr, "_amdgpu_r_debug"));
  is_rocm_5 = true;
  return EINVAL;
}

static void run_copy(const struct copy *copy) {
  size_t size = copy->tail == BYTEWISE ? copy->count : (copy->count - 1) * WORD_SIZE + copy->tail;
  memmove(on_host(copy->destination) + copy->destination_offset,
          on_host(copy->source) + copy->source_offset, size);
}

static void run_aligned_copy(const struct aligned_copy *copy) {
  size_t element = copy->element_size;
  memmove(on_host(copy->destination) + copy->destination_offset * element,
          on_host(copy->source) + copy->source_offset * element, copy->count * element);
}

static void run_fill(const struct fill *fill) {
  for (size_t type = 0; type < ELEMENT_TYPES; type++) {
    if (!fill->buffers[type])
      continue;
    size_t element = 1 << type;
    size_t pattern_size = fill->pattern_elements * element;
    char *start = on_host(fill->buffers[type]) + fill->offset_elements * element;
    for (size_t index = 0; index < fill->repeats; index++)
      memcpy(start + index * pattern_size, on_host(fill->pattern), pattern_size);
  }
}

void run_hip_5_kernel(const struct kernel *kernel, const dispatch_packet *packet) {
  if (strcmp(kernel->name, "__amd_rocclr_copyBuffer") == 0)
    run_copy(packet->kernarg_address);
  else if (strcmp(kernel->name, "__amd_rocclr_copyBufferAligned") == 0)
    run_aligned_copy(packet->kernarg_address);
  else if (strcmp(kernel->name, "__amd_rocclr_fillBufferAligned") == 0)
    run_fill(packet->kernarg_address);
}
