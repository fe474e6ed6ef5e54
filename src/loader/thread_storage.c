#include "thread_storage.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "library_file.h"

static const char TUNABLES[] = "GLIBC_TUNABLES";
static const char ROOM_TUNABLE[] = "glibc.rtld.optional_static_tls=";
// Begins what a restart adds to the tunables: the room that it added, and the process's name. The
// loader passes over a name that it does not know.
static const char RESTART_MARK[] = ":offloadkit.restart=";

enum {
  // The tunable's default, which is meant for the libraries that are loaded later.
  USUAL_ROOM = 512,
  // What the loader adds for an auditor, less what the auditor's own C library takes.
  FREE_ROOM = 160,
  // The loader keeps 1,664 bytes spare. Most variables never take any, but those that another file
  // refers to may. HIP's, rocBLAS's and C++'s together are fewer than this.
  MOST_THAT_MAY_FIT = 1280,
  // The storage has been aligned before the libraries were seen.
  MOST_ALIGNMENT = 64,
  PROCESS_NAME_SIZE = 16,
};

// The sizes of all the libraries' variables, and of those that are sure to need room.
static size_t all_variables;
static size_t static_variables;
static bool has_started;

// Where the restart's part of the tunables begins, or null if there has been none.
static char *restart_part(void) {
  char *tunables = getenv(TUNABLES);
  return tunables ? strstr(tunables, RESTART_MARK) : NULL;
}

// Gives the process back its name and its tunables, and says how much room the restart added.
static size_t undo_restart(void) {
  static size_t added_room;
  char name[PROCESS_NAME_SIZE] = "";
  char *part = restart_part();
  if (part) {
    sscanf(part + strlen(RESTART_MARK), "%zu,%15[^:]", &added_room, name);
    prctl(PR_SET_NAME, name);
    part[0] = '\0';
  }
  return added_room;
}

// The user's setting. Of several the last counts.
static size_t room_in(const char *tunables) {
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
static void start_again(void) {
  char program[PATH_MAX] = "";
  char **arguments = first_arguments();
  if (arguments && readlink("/proc/self/exe", program, sizeof program - 1) > 0) {
    execv(program, arguments);
  }
}

static void start_again_with_room(size_t added_room) {
  const char *tunables = getenv(TUNABLES) ? getenv(TUNABLES) : "";
  char name[PROCESS_NAME_SIZE];
  prctl(PR_GET_NAME, name);
  // These would spoil the list.
  name[strcspn(name, ":=")] = '\0';

  char *setting;
  size_t room = room_in(tunables) + added_room;
  int length = asprintf(&setting, "%s%s%zu,%s:%s%zu", tunables, RESTART_MARK, added_room, name,
                        ROOM_TUNABLE, room);
  if (length > 0 && setenv(TUNABLES, setting, true) == 0) {
    start_again();
  }
}

void count_thread_storage(const struct link_map *library) {
  if (has_started) {
    return;
  }
  size_t added_room = undo_restart();
  ElfW(Phdr) storage = thread_storage_of(library->l_name);
  const ElfW(Dyn) *flags = dynamic_entry(library, DT_FLAGS);
  bool is_static = flags && flags->d_un.d_val & DF_STATIC_TLS;
  if (is_static && storage.p_align > MOST_ALIGNMENT && getenv("LD_AUDIT")) {
    // No amount of room would help, so the program runs as it would have without us.
    unsetenv("LD_AUDIT");
    start_again();
  }

  size_t size = storage.p_memsz + storage.p_align;
  all_variables += size;
  static_variables += is_static ? size : 0;
  if (static_variables > FREE_ROOM + added_room || all_variables > MOST_THAT_MAY_FIT + added_room) {
    // With some to spare, so that the next small library does not start it yet again.
    start_again_with_room(all_variables + MOST_THAT_MAY_FIT);
  }
}

void stop_counting_thread_storage(void) { has_started = true; }
