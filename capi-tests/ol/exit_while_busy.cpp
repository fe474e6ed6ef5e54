// Exits with no olShutDown, while a queue's thread waits in a host function. That must not hang.
#include "gate.h"

int main() {
  // The library has been through one whole life already.
  OK(olInit());
  OK(olShutDown());

  OK(olInit());
  ol_queue_handle_t queue;
  OK(olCreateQueue(host_device(), &queue));
  // Never destroyed, since that would open it.
  new Gate(queue);
  std::puts("leaving with a busy queue");
}
