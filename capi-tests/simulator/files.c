// The driver's files: its device nodes, their mappings, and its sysfs folder.
//
// Replacement allocators call open and mmap while they start, when dlsym is not
// yet safe. So those go straight to the kernel.
#include "simulator.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char COMPUTE_NODE[] = "/dev/kfd";
static const char RENDER_NODES[] = "/dev/dri/renderD";
static const char SYSFS_TOPOLOGY[] = "/sys/devices/virtual/kfd/kfd/topology";

constexpr int DESCRIPTOR_LIMIT = 4096;
static _Atomic bool devices[DESCRIPTOR_LIMIT];

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool is_device(int descriptor) {
  return descriptor >= 0 && descriptor < DESCRIPTOR_LIMIT && devices[descriptor];
}

int open_device(void) {
  int descriptor = memfd_create("simulated-gpu", MFD_CLOEXEC);
  if (descriptor < 0)
    return -1;
  if (descriptor >= DESCRIPTOR_LIMIT) {
    close(descriptor);
    errno = EMFILE;
    return -1;
  }
  devices[descriptor] = true;
  return descriptor;
}

// Only a call that may create a file passes a mode.
static mode_t mode_argument(int flags, va_list arguments) {
  bool may_create = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
  return may_create ? va_arg(arguments, mode_t) : 0;
}

INTERPOSED int open(const char *path, int flags, ...) {
  if (strcmp(path, COMPUTE_NODE) == 0 || starts_with(path, RENDER_NODES))
    return open_device();

  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = mode_argument(flags, arguments);
  va_end(arguments);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

INTERPOSED int close(int descriptor) {
  if (is_device(descriptor))
    devices[descriptor] = false;
  return syscall(SYS_close, descriptor);
}

// The GPU and the host share one address space, so ordinary pages at the
// address that ROCr chose serve as device memory. They are always accessible,
// because the simulator's thread must reach whatever a GPU could.
INTERPOSED void *mmap(void *address, size_t size, int protection, int flags, int descriptor,
                      off_t offset) {
  if (is_device(descriptor)) {
    protection = PROT_READ | PROT_WRITE;
    flags &= MAP_FIXED;
    flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    descriptor = -1;
    offset = 0;
  }
  return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

// Maps a path in the driver's sysfs folder into the one that topology.py wrote.
static const char *redirect(const char *path, char buffer[PATH_MAX]) {
  if (!starts_with(path, SYSFS_TOPOLOGY))
    return path;
  const char *folder = getenv("SIMULATOR_TOPOLOGY");
  if (!folder)
    return path;
  const char *rest = path + strlen(SYSFS_TOPOLOGY);
  snprintf(buffer, PATH_MAX, "%s%s", folder, rest);
  return buffer;
}

INTERPOSED FILE *fopen(const char *path, const char *mode) {
  typeof(fopen) *original = dlsym(RTLD_NEXT, "fopen");
  char buffer[PATH_MAX];
  return original(redirect(path, buffer), mode);
}

INTERPOSED DIR *opendir(const char *path) {
  typeof(opendir) *original = dlsym(RTLD_NEXT, "opendir");
  char buffer[PATH_MAX];
  return original(redirect(path, buffer));
}

// Rust's standard library opens files by this name.
INTERPOSED int open64(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = mode_argument(flags, arguments);
  va_end(arguments);
  char buffer[PATH_MAX];
  return open(redirect(path, buffer), flags, mode);
}
