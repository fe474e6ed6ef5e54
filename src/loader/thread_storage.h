// Makes room for the thread-local variables of the libraries that a program starts with.
//
// With an auditor, the loader fixes the size of each thread's storage before it has seen those
// libraries. jemalloc or ThreadSanitizer then does not fit, and the program fails to start.
#pragma once

#include <link.h>

// Counts one more library. If they need more room, this starts the program again with that room.
void count_thread_storage(const struct link_map *library);

// To be called once the program has started, and so must not be started again.
void stop_counting_thread_storage(void);
