#include "thread_storage.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "library_file.h"

static const char TUNABLES[] = "GLIBC_TUNABLES";
static const char ROOM_TUNABLE[] = "glibc.rtld.optional_static_tls=";
// That tunable's default, which is meant for the libraries that are loaded later.
enum { USUAL_ROOM = 512 };
// The loader keeps 1,664 bytes spare. This much of it holds HIP's, rocBLAS's and C++'s variables.
enum { MOST_WITHOUT_MORE_ROOM = 1280 };

static size_t needed;
static bool has_started;

// The tunable's value. Of several settings the last counts.
static size_t present_room(const char *tunables) {
  size_t room = USUAL_ROOM;
  for (const char *rest = tunables; (rest = strstr(rest, ROOM_TUNABLE));) {
    rest += strlen(ROOM_TUNABLE);
    room = strtoul(rest, NULL, 0);
  }
  return room;
}

// The arguments as the kernel got them, which include those of a loader that was named.
static char **first_arguments(void) {
  FILE *file = fopen("/proc/self/cmdline", "re");
  if (!file) {
    return NULL;
  }
  char **arguments = NULL;
  for (size_t count = 0; (arguments = reallocarray(arguments, count + 1, sizeof(char *)));
       count++) {
    size_t capacity = 0;
    arguments[count] = NULL;
    if (getdelim(&arguments[count], &capacity, '\0', file) < 0) {
      arguments[count] = NULL;
      break;
    }
  }
  fclose(file);
  return arguments;
}

// None of the program's code has run yet. After a failure the loader goes on, and may well succeed.
static void start_again(const char *tunables, size_t room) {
  char program[PATH_MAX] = "";
  char **arguments = first_arguments();
  char *setting;
  const char *separator = tunables[0] == '\0' ? "" : ":";
  if (arguments && readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
      asprintf(&setting, "%s%s%s%zu", tunables, separator, ROOM_TUNABLE, room) > 0 &&
      setenv(TUNABLES, setting, true) == 0) {
    execv(program, arguments);
  }
}

void count_thread_storage(const char *library) {
  if (has_started) {
    return;
  }
  needed += thread_storage_size(library);
  if (needed <= MOST_WITHOUT_MORE_ROOM) {
    return;
  }
  const char *tunables = getenv(TUNABLES) ? getenv(TUNABLES) : "";
  if (present_room(tunables) < USUAL_ROOM + needed) {
    // With some to spare, so that the next small library does not start it yet again.
    start_again(tunables, USUAL_ROOM + needed + MOST_WITHOUT_MORE_ROOM);
  }
}

void stop_counting_thread_storage(void) { has_started = true; }
