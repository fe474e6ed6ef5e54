// Preloaded, this makes every write to a cache entry fail as on a full disk.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_cache_entry(int descriptor) {
  char link[PATH_MAX];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0)
    return false;
  return strstr(path, ".offloadkit-entry") != NULL;
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
  if (is_cache_entry(descriptor)) {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_write, descriptor, bytes, size);
}
