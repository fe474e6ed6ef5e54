#include "library_file.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

// The string table that has the soname, the needed libraries and the symbol versions.
static struct Bytes dynamic_strings(struct Bytes file) {
  const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)part(file, 0, sizeof *header).start;
  size_t count = header && is_native_elf(header) ? header->e_shnum : 0;
  ElfW(Shdr) section;
  for (size_t index = 0; index < count && read_section(file, header, index, &section); index++) {
    if (section.sh_type == SHT_DYNAMIC && read_section(file, header, section.sh_link, &section)) {
      return part(file, section.sh_offset, section.sh_size);
    }
  }
  return (struct Bytes){NULL, 0};
}

// Whether `name` is a symbol version that is later than the stand-in's, such as amd_comgr_3.9.
static bool is_later_version(const char *name) {
  int major;
  int minor;
  if (sscanf(name, "amd_comgr_%d.%d", &major, &minor) != 2) {
    return false;
  }
  return major > COMGR_MAJOR || (major == COMGR_MAJOR && minor > NEWEST_COMGR_MINOR);
}

// Whether `name` is a soname such as libamd_comgr.so.4.
static bool is_other_major(const char *name) {
  int major;
  return sscanf(name, "libamd_comgr.so.%d", &major) == 1 && major != COMGR_MAJOR;
}

static enum ComgrKind identify_by_strings(struct Bytes strings, char *soname) {
  if (strings.size == 0 || strings.start[strings.size - 1] != '\0') {
    return COMGR_OTHER;
  }
  bool is_comgr_3 = false;
  bool is_too_new = false;
  soname[0] = '\0';
  const char *end = strings.start + strings.size;
  for (const char *name = strings.start; name < end; name += strlen(name) + 1) {
    if (strcmp(name, "liboffloadkit.so") == 0) {
      return COMGR_OURS;
    }
    if (strstr(name, "libamd_comgr") == name) {
      snprintf(soname, NAME_MAX + 1, "%s", name);
    }
    is_comgr_3 = is_comgr_3 || strcmp(name, MARK_OF_COMGR_3) == 0;
    is_too_new = is_too_new || is_later_version(name) || is_other_major(name);
  }
  return is_comgr_3 && !is_too_new ? COMGR_REPLACEABLE : COMGR_OTHER;
}

enum ComgrKind identify_comgr(const char *path, char *soname) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return COMGR_MISSING;
  }
  struct stat status;
  void *mapping = MAP_FAILED;
  if (fstat(descriptor, &status) == 0) {
    mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  }
  close(descriptor);
  if (mapping == MAP_FAILED) {
    return COMGR_OTHER;
  }
  struct Bytes file = {mapping, status.st_size};
  enum ComgrKind kind = identify_by_strings(dynamic_strings(file), soname);
  munmap(mapping, file.size);
  return kind;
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
