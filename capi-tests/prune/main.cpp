// Uses the two parts of a pruned file that are easiest to break: the unwinding tables, which get a
// new segment, and the notes, which move.
#include <cstdint>
#include <cstdio>
#include <cstring>

// Each returns the number of its unit.
int throw_and_catch1();
int throw_and_catch2();

#ifndef _WIN32
#include <link.h>

namespace {

using Segment = ElfW(Phdr);
using Note = ElfW(Nhdr);

// A note's name and content are each padded to four bytes.
size_t padded(size_t size) { return (size + 3) / 4 * 4; }

bool holds(const dl_phdr_info &file, uintptr_t address) {
  for (int index = 0; index < file.dlpi_phnum; index++) {
    const Segment &segment = file.dlpi_phdr[index];
    uintptr_t start = file.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && start <= address && address < start + segment.p_memsz)
      return true;
  }
  return false;
}

// Prints the start of any build ID among the notes from `position` to `end`.
void print_build_id(const char *position, const char *end) {
  while (position < end) {
    const Note *note = reinterpret_cast<const Note *>(position);
    const char *content = position + sizeof(Note) + padded(note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID) {
      uint32_t start;
      std::memcpy(&start, content, sizeof start);
      std::printf("build ID %08x\n", start);
    }
    position = content + padded(note->n_descsz);
  }
}

// Called for each loaded file. Prints the build ID of the one that holds `address`.
int visit_file(dl_phdr_info *file, size_t, void *address) {
  if (!holds(*file, reinterpret_cast<uintptr_t>(address)))
    return 0;
  for (int index = 0; index < file->dlpi_phnum; index++) {
    const Segment &segment = file->dlpi_phdr[index];
    if (segment.p_type == PT_NOTE) {
      const char *notes = reinterpret_cast<const char *>(file->dlpi_addr + segment.p_vaddr);
      print_build_id(notes, notes + segment.p_filesz);
    }
  }
  return 0;
}

} // namespace
#endif

int main() {
  std::printf("caught %d\n", throw_and_catch1() + throw_and_catch2());
#ifndef _WIN32
  dl_iterate_phdr(visit_file, reinterpret_cast<void *>(throw_and_catch1));
#endif
}
