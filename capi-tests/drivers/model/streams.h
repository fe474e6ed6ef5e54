// Streams and events. Work runs only when something waits for it, so a wait that the library
// leaves out shows as a wrong result.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "devices.h"

namespace model {

struct Stream {
  int device;
  size_t done_count = 0;
  std::deque<std::function<void()>> pending = {};
};

// A position is a count of work items since the stream's creation.
constexpr size_t END_OF_STREAM = SIZE_MAX;

struct Event {
  int device;
  bool is_timed;
  std::shared_ptr<Stream> stream = {};
  size_t position = 0;
};

static auto &live_streams = immortal<std::map<void *, std::shared_ptr<Stream>>>();
// Also the destroyed ones, whose work still has to run.
static auto &all_streams = immortal<std::vector<std::shared_ptr<Stream>>>();
static auto &live_events = immortal<std::set<void *>>();

static std::shared_ptr<Stream> new_stream() {
  all_streams.push_back(std::make_shared<Stream>(Stream{current_device}));
  return all_streams.back();
}

// A stream may be used only while its own device is current. Null is that device's default stream.
static std::shared_ptr<Stream> shared_stream_of(void *handle) {
  static auto &default_streams = immortal<std::map<int, std::shared_ptr<Stream>>>();
  if (!handle) {
    std::shared_ptr<Stream> &stream = default_streams[current_device];
    return stream ? stream : stream = new_stream();
  }
  CHECK(live_streams.count(handle));
  CHECK(live_streams[handle]->device == current_device);
  return live_streams[handle];
}

static Stream &stream_of(void *handle) { return *shared_stream_of(handle); }

static Event &event_of(void *handle) {
  CHECK(live_events.count(handle));
  return *static_cast<Event *>(handle);
}

static void enqueue(void *stream, std::function<void()> work) {
  stream_of(stream).pending.push_back(std::move(work));
}

static bool has_work_before(const Stream &stream, size_t position) {
  return stream.done_count < position && !stream.pending.empty();
}

static void run_until(Stream &stream, size_t position) {
  while (has_work_before(stream, position)) {
    std::function<void()> work = std::move(stream.pending.front());
    stream.pending.pop_front();
    work();
    stream.done_count++;
  }
}

// Finds work unfinished once, as on a busy device, and finished the next time.
static Status query(Stream &stream, size_t position) {
  bool was_busy = has_work_before(stream, position);
  run_until(stream, position);
  return was_busy ? NOT_READY : SUCCESS;
}

static Status synchronize_device() {
  auto call = enter_call();
  for (const std::shared_ptr<Stream> &stream : all_streams) {
    if (stream->device == current_device) {
      run_until(*stream, END_OF_STREAM);
    }
  }
  return SUCCESS;
}

template <typename Handle> static Status create_stream(Handle *out) {
  auto call = enter_call();
  std::shared_ptr<Stream> stream = new_stream();
  live_streams[stream.get()] = stream;
  *out = reinterpret_cast<Handle>(stream.get());
  return SUCCESS;
}

static Status destroy_stream(void *handle) {
  auto call = enter_call();
  live_streams.erase(&stream_of(handle));
  return SUCCESS;
}

static Status synchronize_stream(void *handle) {
  auto call = enter_call();
  run_until(stream_of(handle), END_OF_STREAM);
  return SUCCESS;
}

static Status query_stream(void *handle) {
  auto call = enter_call();
  return query(stream_of(handle), END_OF_STREAM);
}

template <typename Handle> static Status create_event(Handle *out, bool is_timed) {
  auto call = enter_call();
  auto *event = new Event{current_device, is_timed};
  live_events.insert(event);
  *out = reinterpret_cast<Handle>(event);
  return SUCCESS;
}

static Status destroy_event(void *handle) {
  auto call = enter_call();
  Event *event = &event_of(handle);
  live_events.erase(handle);
  delete event;
  return SUCCESS;
}

static Status record_event(void *event_handle, void *stream_handle) {
  auto call = enter_call();
  Event &event = event_of(event_handle);
  Stream &stream = stream_of(stream_handle);
  CHECK(event.device == stream.device);
  event.stream = shared_stream_of(stream_handle);
  event.position = stream.done_count + stream.pending.size();
  return SUCCESS;
}

static Status synchronize_event(void *handle) {
  auto call = enter_call();
  Event &event = event_of(handle);
  run_until(*event.stream, event.position);
  return SUCCESS;
}

static Status query_event(void *handle) {
  auto call = enter_call();
  Event &event = event_of(handle);
  return query(*event.stream, event.position);
}

// Each work item takes a millisecond.
static Status elapsed_time(float *milliseconds, void *start_handle, void *end_handle) {
  auto call = enter_call();
  Event &start = event_of(start_handle);
  Event &end = event_of(end_handle);
  CHECK(start.is_timed && end.is_timed);
  CHECK(start.device == end.device);
  if (has_work_before(*start.stream, start.position) ||
      has_work_before(*end.stream, end.position)) {
    return NOT_READY;
  }
  *milliseconds = float(end.position) - float(start.position);
  return SUCCESS;
}

static Status make_stream_wait(void *stream, void *event) {
  auto call = enter_call();
  // A copy, since the event may be destroyed or recorded again before the wait runs.
  Event awaited = event_of(event);
  enqueue(stream, [awaited] { run_until(*awaited.stream, awaited.position); });
  return SUCCESS;
}

} // namespace model
