// The memory that a GPU has been given. It may see pinned host memory under a second address.
#include "simulator.h"

#include <stdatomic.h>
#include <stdlib.h>

struct block {
  uintptr_t gpu_address;
  uintptr_t host_address;
  size_t size;
  struct block *older;
};

// None is ever removed: a newer block at the same address hides it.
static struct block *_Atomic newest_block;

void record_block(const struct kfd_ioctl_alloc_memory_of_gpu_args *request) {
  bool is_pinned = request->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
  struct block *block = malloc(sizeof *block);
  *block = (struct block){
      .gpu_address = request->va_addr,
      .host_address = is_pinned ? request->mmap_offset : request->va_addr,
      .size = request->size,
      .older = newest_block,
  };
  while (!atomic_compare_exchange_weak(&newest_block, &block->older, block))
    continue;
}

char *on_host(const char *address) {
  for (const struct block *block = newest_block; block; block = block->older) {
    uintptr_t offset = (uintptr_t)address - block->gpu_address;
    if (offset < block->size)
      return (char *)(block->host_address + offset);
  }
  return (char *)address;
}
