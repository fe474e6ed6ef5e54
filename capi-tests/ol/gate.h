// Holding a queue back, so that a test can look at work that has not run yet.
#pragma once

#include <future>

#include "client.h"

// Nothing that is enqueued after a gate runs until the gate is opened.
class Gate {
public:
  explicit Gate(ol_queue_handle_t queue) {
    // The host function owns the future, since it may still be running when the gate is gone.
    auto *opened = new std::future<void>(opening.get_future());
    OK(olLaunchHostFunction(queue, wait_and_delete, opened));
  }

  void open() { opening.set_value(); }

private:
  static void wait_and_delete(void *argument) {
    auto *opened = static_cast<std::future<void> *>(argument);
    opened->wait();
    delete opened;
  }

  std::promise<void> opening;
};
