// A program for LLVM 22 that opens the stand-in for 23 too: both_versions STAND_IN
#include <dlfcn.h>

#include "client.h"

template <typename Function> static Function *find_in(void *library, const char *name) {
  void *function = dlvsym(library, name, "VERS1.0");
  CHECK(function);
  return reinterpret_cast<Function *>(function);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *llvm_23 = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  CHECK(llvm_23);
  using CreateEvent = ol_result_t(ol_queue_handle_t, uint32_t, ol_event_handle_t *);
  auto create_event = find_in<CreateEvent>(llvm_23, "olCreateEvent");
  auto shut_down = find_in<ol_result_t()>(llvm_23, "olShutDown");

  OK(olInit());
  ol_queue_handle_t queue;
  OK(olCreateQueue(host_device(), &queue));
  ol_event_handle_t event;
  OK(create_event(queue, /*Flags=*/0, &event));
  CHECK(info<ol_queue_handle_t>(olGetEventInfo, event, OL_EVENT_INFO_QUEUE) == queue);
  OK(shut_down());
  FAILS(UNINITIALIZED, olSyncEvent(event));
}
