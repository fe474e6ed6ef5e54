// Events, on which a host thread sleeps until the GPU or another thread sets
// one.
#include "simulator.h"

#include <errno.h>
#include <pthread.h>

// ID 0 means "no event".
constexpr uint32_t FIRST_EVENT = 1;
constexpr uint32_t EVENT_LIMIT = 4096;
// With an offset of 0, ROCr gives signals no mailbox and expects no wake-ups.
constexpr uint64_t EVENT_PAGE_OFFSET = 4096;
constexpr uint64_t NANOSECONDS_PER_MILLISECOND = 1'000'000;

struct event {
  bool exists;
  bool signalled;
  bool resets_itself;
};

static struct event events[EVENT_LIMIT];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

int create_event(struct kfd_ioctl_create_event_args *request) {
  pthread_mutex_lock(&mutex);
  uint32_t id = FIRST_EVENT;
  while (id < EVENT_LIMIT && events[id].exists)
    id++;
  if (id == EVENT_LIMIT) {
    pthread_mutex_unlock(&mutex);
    return ENOSPC;
  }
  events[id] = (struct event){.exists = true, .resets_itself = request->auto_reset};
  pthread_mutex_unlock(&mutex);

  request->event_id = id;
  request->event_slot_index = id;
  request->event_trigger_data = id;
  request->event_page_offset = EVENT_PAGE_OFFSET;
  return 0;
}

int destroy_event(uint32_t id) {
  if (id >= EVENT_LIMIT)
    return EINVAL;
  pthread_mutex_lock(&mutex);
  events[id].exists = false;
  pthread_mutex_unlock(&mutex);
  return 0;
}

int set_event(uint32_t id, bool signalled) {
  if (id >= EVENT_LIMIT)
    return EINVAL;
  pthread_mutex_lock(&mutex);
  events[id].signalled = signalled;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
  return 0;
}

static uint32_t awaited_id(const struct kfd_ioctl_wait_events_args *request, uint32_t index) {
  const struct kfd_event_data *list = (void *)request->events_ptr;
  return list[index].event_id;
}

static bool is_satisfied(const struct kfd_ioctl_wait_events_args *request) {
  uint32_t signalled = 0;
  for (uint32_t index = 0; index < request->num_events; index++) {
    if (events[awaited_id(request, index)].signalled)
      signalled++;
  }
  return request->wait_for_all ? signalled == request->num_events : signalled > 0;
}

static void consume(const struct kfd_ioctl_wait_events_args *request) {
  for (uint32_t index = 0; index < request->num_events; index++) {
    struct event *event = &events[awaited_id(request, index)];
    if (event->resets_itself)
      event->signalled = false;
  }
}

static struct timespec deadline_after(uint32_t milliseconds) {
  uint64_t end = nanoseconds(CLOCK_REALTIME);
  end += milliseconds * NANOSECONDS_PER_MILLISECOND;
  return (struct timespec){.tv_sec = end / NANOSECONDS_PER_SECOND,
                           .tv_nsec = end % NANOSECONDS_PER_SECOND};
}

int wait_for_events(struct kfd_ioctl_wait_events_args *request) {
  for (uint32_t index = 0; index < request->num_events; index++) {
    if (awaited_id(request, index) >= EVENT_LIMIT)
      return EINVAL;
  }
  struct timespec deadline = deadline_after(request->timeout);

  pthread_mutex_lock(&mutex);
  bool timed_out = false;
  while (!is_satisfied(request) && !timed_out)
    timed_out = pthread_cond_timedwait(&changed, &mutex, &deadline) != 0;
  if (is_satisfied(request)) {
    consume(request);
    request->wait_result = KFD_IOC_WAIT_RESULT_COMPLETE;
  } else {
    request->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
  }
  pthread_mutex_unlock(&mutex);
  return 0;
}
