// The queues of all GPUs, and the thread that serves them. It has to poll: the
// runtime announces a packet by writing to memory, without any system call.
#include "simulator.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

constexpr uint32_t QUEUE_LIMIT = 256;
constexpr uint64_t DOORBELL_SIZE = 8;

// The thread polls quickly after a packet, and slows down once none follows.
constexpr unsigned QUICK_POLLS = 100;
constexpr useconds_t QUICK_PAUSE = 50;
constexpr useconds_t SLOW_PAUSE = 1000;

// Indexed by queue ID. A free slot has no ring.
static struct queue queues[QUEUE_LIMIT];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// Returns whether any packet was retired.
static bool serve_all_queues(void) {
  bool progressed = false;
  pthread_mutex_lock(&mutex);
  for (uint32_t id = 0; id < QUEUE_LIMIT; id++) {
    while (queues[id].ring && retire_next_packet(&queues[id]))
      progressed = true;
  }
  pthread_mutex_unlock(&mutex);
  return progressed;
}

static void *serve_forever(void *) {
  unsigned quick_polls_left = QUICK_POLLS;
  while (true) {
    if (serve_all_queues())
      quick_polls_left = QUICK_POLLS;
    if (quick_polls_left > 0) {
      quick_polls_left--;
      usleep(QUICK_PAUSE);
    } else {
      usleep(SLOW_PAUSE);
    }
  }
}

static void start_thread(void) {
  pthread_t thread;
  pthread_create(&thread, nullptr, serve_forever, nullptr);
}

int create_queue(struct kfd_ioctl_create_queue_args *request) {
  if (request->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
    return EINVAL;
  static pthread_once_t started = PTHREAD_ONCE_INIT;
  pthread_once(&started, start_thread);

  // The driver is told only where one field of the queue's header lies.
  uintptr_t header = request->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id);
  struct queue queue = {.ring = (amd_queue_t *)header, .gpu = request->gpu_id - FIRST_GPU_ID};

  pthread_mutex_lock(&mutex);
  uint32_t id = 0;
  while (id < QUEUE_LIMIT && queues[id].ring)
    id++;
  if (id == QUEUE_LIMIT) {
    pthread_mutex_unlock(&mutex);
    return ENOMEM;
  }
  queues[id] = queue;
  pthread_mutex_unlock(&mutex);

  request->queue_id = id;
  request->doorbell_offset = id * DOORBELL_SIZE;
  return 0;
}

// Once this returns, the thread no longer touches the queue's memory.
int destroy_queue(uint32_t id) {
  if (id >= QUEUE_LIMIT)
    return EINVAL;
  pthread_mutex_lock(&mutex);
  queues[id].ring = nullptr;
  pthread_mutex_unlock(&mutex);
  return 0;
}
