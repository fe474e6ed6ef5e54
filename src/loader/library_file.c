#include "library_file.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hiprtc_functions.h"

// The last symbol version before COMGR 3.1, and the first that COMGR 2 lacks.
static const char MARK_OF_COMGR_3[] = "amd_comgr_2.9";
enum { COMGR_MAJOR = 3 };

// Linkers write about a dozen program headers.
enum { MOST_SEGMENTS = 32 };

struct Bytes {
  const char *start;
  size_t size;
};

// A part of `bytes`, or nothing if it does not lie inside them.
static struct Bytes part(struct Bytes bytes, size_t offset, size_t size) {
  if (offset > bytes.size || size > bytes.size - offset) {
    return (struct Bytes){NULL, 0};
  }
  return (struct Bytes){bytes.start + offset, size};
}

static bool is_native_elf(const ElfW(Ehdr) * header) {
  return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

static bool read_section(struct Bytes file, const ElfW(Ehdr) * header, size_t index,
                         ElfW(Shdr) * section) {
  struct Bytes found = part(file, header->e_shoff + index * sizeof *section, sizeof *section);
  return found.start && memcpy(section, found.start, sizeof *section);
}

// The first section of this type, which is all zeros if there is none.
static ElfW(Shdr) find_section(struct Bytes file, ElfW(Word) type) {
  const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)part(file, 0, sizeof *header).start;
  size_t count = header && is_native_elf(header) ? header->e_shnum : 0;
  ElfW(Shdr) section;
  for (size_t index = 0; index < count && read_section(file, header, index, &section); index++) {
    if (section.sh_type == type) {
      return section;
    }
  }
  return (ElfW(Shdr)){0};
}

// The string table that has the soname, the needed libraries, the symbols and their versions. It
// ends with a NUL, or is empty.
static struct Bytes dynamic_strings(struct Bytes file) {
  const struct Bytes none = {NULL, 0};
  ElfW(Shdr) section = find_section(file, SHT_DYNAMIC);
  const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file.start;
  if (section.sh_size == 0 || !read_section(file, header, section.sh_link, &section)) {
    return none;
  }
  struct Bytes strings = part(file, section.sh_offset, section.sh_size);
  return strings.size > 0 && strings.start[strings.size - 1] == '\0' ? strings : none;
}

// What follows `prefix` in `text`, or null if that does not begin with it.
static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// The number in a soname such as libamd_comgr.so.3, or 0.
static int release_in(const char *soname) {
  const char *extension = strstr(soname, ".so.");
  return extension ? atoi(extension + strlen(".so.")) : 0;
}

// Whether `name` is a symbol version that is later than the stand-in's, such as amd_comgr_3.9.
// `sscanf` would crash: an auditor's C library has no locale on the program's other threads.
static bool is_later_version(const char *name) {
  const char *number = after(name, "amd_comgr_");
  const char *dot = number ? strchr(number, '.') : NULL;
  if (!dot) {
    return false;
  }
  int major = atoi(number);
  return major > COMGR_MAJOR || (major == COMGR_MAJOR && atoi(dot + 1) > NEWEST_COMGR_MINOR);
}

// Whether `name` is a soname such as libamd_comgr.so.4.
static bool is_other_major(const char *name) {
  return after(name, "libamd_comgr.so.") && release_in(name) != COMGR_MAJOR;
}

static enum LibraryKind read_comgr(struct Bytes file, void *soname) {
  struct Bytes strings = dynamic_strings(file);
  bool is_comgr_3 = false;
  bool is_too_new = false;
  strcpy(soname, "");
  const char *end = strings.start + strings.size;
  for (const char *name = strings.start; name < end; name += strlen(name) + 1) {
    if (strcmp(name, OWN_LIBRARY) == 0) {
      return LIBRARY_OURS;
    }
    if (after(name, "libamd_comgr")) {
      snprintf(soname, NAME_MAX + 1, "%s", name);
    }
    is_comgr_3 = is_comgr_3 || strcmp(name, MARK_OF_COMGR_3) == 0;
    is_too_new = is_too_new || is_later_version(name) || is_other_major(name);
  }
  return is_comgr_3 && !is_too_new ? LIBRARY_REPLACEABLE : LIBRARY_OTHER;
}

static const char *string_at(struct Bytes strings, size_t offset) {
  return offset < strings.size ? strings.start + offset : "";
}

// Copies the item at `index` of a section that is a table, unless there is none.
static bool read_item(struct Bytes file, ElfW(Shdr) table, size_t index, void *item, size_t size) {
  struct Bytes found = part(part(file, table.sh_offset, table.sh_size), index * size, size);
  return found.start && memcpy(item, found.start, size);
}

// Whether the file defines each of hipRTC's functions, and no other with such a name.
static bool find_hiprtc_symbols(struct Bytes file, struct Bytes strings, ElfW(Addr) * places) {
#define NAME(name) #name,
  static const char *const NAMES[HIPRTC_FUNCTION_COUNT] = {HIPRTC_FUNCTIONS(NAME)};
  ElfW(Shdr) table = find_section(file, SHT_DYNSYM);
  int defined_count = 0;
  int known_count = 0;
  ElfW(Sym) symbol;
  for (size_t index = 0; read_item(file, table, index, &symbol, sizeof symbol); index++) {
    const char *name = string_at(strings, symbol.st_name);
    if (symbol.st_shndx == SHN_UNDEF || !after(name, "hiprtc")) {
      continue;
    }
    defined_count++;
    for (int known = 0; known < HIPRTC_FUNCTION_COUNT; known++) {
      if (strcmp(name, NAMES[known]) == 0) {
        places[known] = table.sh_addr + index * sizeof symbol;
        known_count++;
      }
    }
  }
  return defined_count == HIPRTC_FUNCTION_COUNT && known_count == HIPRTC_FUNCTION_COUNT;
}

static enum LibraryKind read_hiprtc(struct Bytes file, void *description) {
  struct Hiprtc *hiprtc = description;
  *hiprtc = (struct Hiprtc){0};
  struct Bytes strings = dynamic_strings(file);
  ElfW(Shdr) table = find_section(file, SHT_DYNAMIC);
  ElfW(Dyn) entry;
  for (size_t index = 0; read_item(file, table, index, &entry, sizeof entry); index++) {
    const char *name = string_at(strings, entry.d_un.d_val);
    if (entry.d_tag == DT_NEEDED && strcmp(name, OWN_LIBRARY) == 0) {
      return LIBRARY_OURS;
    }
    if (entry.d_tag == DT_SONAME) {
      snprintf(hiprtc->soname, sizeof hiprtc->soname, "%s", name);
    }
  }
  hiprtc->release = release_in(hiprtc->soname);
  bool has_stand_in = hiprtc->release == 6 || hiprtc->release == 7;
  bool is_replaceable = has_stand_in && find_hiprtc_symbols(file, strings, hiprtc->symbols);
  return is_replaceable ? LIBRARY_REPLACEABLE : LIBRARY_OTHER;
}

static enum LibraryKind identify(const char *path, enum LibraryKind (*reader)(struct Bytes, void *),
                                 void *description) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return LIBRARY_MISSING;
  }
  struct stat status;
  void *mapping = MAP_FAILED;
  if (fstat(descriptor, &status) == 0) {
    mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  }
  close(descriptor);
  if (mapping == MAP_FAILED) {
    return LIBRARY_OTHER;
  }
  enum LibraryKind kind = reader((struct Bytes){mapping, status.st_size}, description);
  munmap(mapping, status.st_size);
  return kind;
}

enum LibraryKind identify_comgr(const char *path, char *soname) {
  return identify(path, read_comgr, soname);
}

enum LibraryKind identify_hiprtc(const char *path, struct Hiprtc *hiprtc) {
  return identify(path, read_hiprtc, hiprtc);
}

ElfW(Phdr) thread_storage_of(const char *path) {
  const ElfW(Phdr) none = {0};
  struct {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];
  } start = {0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return none;
  }
  bool is_read = read(descriptor, &start.header, sizeof start.header) == sizeof start.header &&
                 pread(descriptor, start.segments, sizeof start.segments, start.header.e_phoff) > 0;
  close(descriptor);

  for (size_t index = 0; is_read && index < start.header.e_phnum && index < MOST_SEGMENTS;
       index++) {
    if (start.segments[index].p_type == PT_TLS) {
      return start.segments[index];
    }
  }
  return none;
}

const ElfW(Dyn) * dynamic_entry(const struct link_map *library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) {
      return entry;
    }
  }
  return NULL;
}
