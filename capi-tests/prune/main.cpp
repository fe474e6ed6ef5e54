#include <link.h>

#include <cstdio>
#include <cstring>

int throw_and_catch1(), throw_and_catch2();

// Prints the build ID of the loaded file that holds `address`.
static int print_build_id(dl_phdr_info *file, size_t, void *address) {
  bool holds = false;
  for (auto *it = file->dlpi_phdr; it < file->dlpi_phdr + file->dlpi_phnum; it++)
    holds |=
        it->p_type == PT_LOAD && ElfW(Addr)(address) - file->dlpi_addr - it->p_vaddr < it->p_memsz;
  for (auto *it = file->dlpi_phdr; holds && it < file->dlpi_phdr + file->dlpi_phnum; it++)
    for (size_t at = 0; it->p_type == PT_NOTE && at < it->p_filesz;) {
      auto *note = reinterpret_cast<const ElfW(Nhdr) *>(file->dlpi_addr + it->p_vaddr + at);
      if (note->n_type == NT_GNU_BUILD_ID)
        std::printf("build ID %08x\n", reinterpret_cast<const unsigned *>(note + 1)[1]);
      at += sizeof *note + (note->n_namesz + 3) / 4 * 4 + (note->n_descsz + 3) / 4 * 4;
    }
  return 0;
}

int main() {
  std::printf("caught %d\n", throw_and_catch1() + throw_and_catch2());
  dl_iterate_phdr(print_build_id, reinterpret_cast<void *>(throw_and_catch1));
}
