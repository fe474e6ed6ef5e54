// Finds kernels and variables in the code that ROCr has loaded.
//
// ROCr lists its code objects for debuggers, in the form that ld.so uses. Each
// is a relocated ELF image in device memory, headers and dynamic symbols
// included. The list is read without ROCr's lock, so a program should not
// unload one module while it dispatches from another.
#include "simulator.h"

#include <string.h>

// The start of an AMDHSA kernel descriptor.
struct kernel_descriptor {
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  uint32_t argument_size;
  uint32_t reserved;
  int64_t offset_to_code;
};

// The start of the table that DT_HASH points to.
struct hash_table {
  uint32_t bucket_count;
  uint32_t symbol_count;
};

static const struct r_debug *loader_list;

void set_loader_list(const struct r_debug *list) { loader_list = list; }

static const Elf64_Phdr *segment(uintptr_t base, int index) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)base;
  if (index >= header->e_phnum)
    return nullptr;
  const Elf64_Phdr *table = (const Elf64_Phdr *)(base + header->e_phoff);
  return &table[index];
}

static bool image_contains(uintptr_t base, uintptr_t address) {
  for (int index = 0; segment(base, index); index++) {
    const Elf64_Phdr *part = segment(base, index);
    uintptr_t start = base + part->p_vaddr;
    if (part->p_type == PT_LOAD && address >= start && address < start + part->p_memsz)
      return true;
  }
  return false;
}

// Returns the table that the dynamic section names with this tag, or null.
static const void *dynamic_table(uintptr_t base, Elf64_Sxword tag) {
  for (int index = 0; segment(base, index); index++) {
    const Elf64_Phdr *part = segment(base, index);
    if (part->p_type != PT_DYNAMIC)
      continue;
    const Elf64_Dyn *entry = (const Elf64_Dyn *)(base + part->p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == tag)
        return (const void *)(base + entry->d_un.d_ptr);
    }
  }
  return nullptr;
}

static struct image read_image(uintptr_t base) {
  const struct hash_table *hashes = dynamic_table(base, DT_HASH);
  return (struct image){
      .base = base,
      .symbols = dynamic_table(base, DT_SYMTAB),
      .symbol_count = hashes ? hashes->symbol_count : 0,
      .names = dynamic_table(base, DT_STRTAB),
  };
}

static struct kernel read_kernel(struct image image, uintptr_t address) {
  const struct kernel_descriptor *descriptor = (const void *)address;
  uintptr_t code = address + descriptor->offset_to_code;
  struct kernel kernel = {.image = image, .name = "(unnamed)", .code = (const uint8_t *)code};

  for (size_t index = 0; index < image.symbol_count; index++) {
    const Elf64_Sym *symbol = &image.symbols[index];
    bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    if (is_function && image.base + symbol->st_value == code) {
      kernel.name = image.names + symbol->st_name;
      kernel.code_size = symbol->st_size;
      break;
    }
  }
  return kernel;
}

bool find_kernel(uintptr_t descriptor, struct kernel *kernel) {
  if (!loader_list)
    return false;
  for (struct link_map *map = loader_list->r_map; map; map = map->l_next) {
    if (image_contains(map->l_addr, descriptor)) {
      *kernel = read_kernel(read_image(map->l_addr), descriptor);
      return true;
    }
  }
  return false;
}

void *find_variable(const struct image *image, const char *name) {
  for (size_t index = 0; index < image->symbol_count; index++) {
    const Elf64_Sym *symbol = &image->symbols[index];
    if (strcmp(image->names + symbol->st_name, name) == 0)
      return (void *)(image->base + symbol->st_value);
  }
  return nullptr;
}
