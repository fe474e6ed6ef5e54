// What the two driver doubles share: two pretend GPUs that abort when a documented rule is broken.
//
// Work on a stream runs only when something waits for it, so a missing wait shows as a wrong
// result. Kernels are those of fixtures/sources/gpu_kernels.c, written again for the host.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "../check.h"

namespace model {

// Both drivers use these numbers; each double asserts that against its vendor's header.
enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  NO_MEMORY = 2,
  BAD_IMAGE = 200,
  NOT_FOUND = 500,
  NOT_READY = 600
};
enum Memory { PAGEABLE, PINNED, DEVICE, MANAGED };

struct Stream {
  int device;
  size_t done = 0;
  std::deque<std::function<void()>> pending = {};
};
struct Event {
  int device;
  std::shared_ptr<Stream> stream = {};
  size_t position = 0;
};
struct Module {
  int device;
  std::string image;
  std::map<std::string, uint64_t> globals;
  int launches = 0;
  std::deque<struct Function> *functions = nullptr;
};
struct Function {
  Module *module;
  std::string name;
  std::vector<std::pair<size_t, size_t>> parameters;
  size_t most_shared;
};
struct Range {
  size_t size;
  Memory kind;
  int device;
};

struct State {
  std::recursive_mutex mutex;
  bool started = false;
  std::map<void *, std::shared_ptr<Stream>> streams;
  std::vector<std::shared_ptr<Stream>> all_streams;
  std::set<void *> events;
  std::map<const char *, Range> ranges;
};
static State &state = *new State;
static thread_local int current = -1;

// Every call but the start and the device queries needs a device to be current on its own thread.
struct Call : std::lock_guard<std::recursive_mutex> {
  Call() : lock_guard(state.mutex) { CHECK(state.started && current >= 0); }
};

static void run_until(Stream &stream, size_t position) {
  while (stream.done < position && !stream.pending.empty()) {
    auto work = std::move(stream.pending.front());
    stream.pending.pop_front();
    work();
    stream.done++;
  }
}
static Stream &stream(void *handle) {
  CHECK(state.streams.count(handle) && state.streams[handle]->device == current);
  return *state.streams[handle];
}
static Event &event(void *handle) {
  CHECK(state.events.count(handle));
  return *static_cast<Event *>(handle);
}
static Range range(const void *address, size_t size) {
  auto next = state.ranges.upper_bound(static_cast<const char *>(address));
  if (next == state.ranges.begin() || address >= (--next)->first + next->second.size)
    return {size, PAGEABLE, -1};
  CHECK(static_cast<const char *>(address) + size <= next->first + next->second.size);
  return next->second;
}

static Status synchronize_device() {
  Call call;
  for (auto &stream : state.all_streams)
    if (stream->device == current)
      run_until(*stream, SIZE_MAX);
  return SUCCESS;
}
static Status allocate(void *out, size_t size, Memory kind) {
  Call call;
  if (size > size_t(1) << 33)
    return NO_MEMORY;
  char *block = static_cast<char *>(aligned_alloc(256, (size + 255) / 256 * 256));
  state.ranges[block] = {size, kind, current};
  std::memcpy(out, &block, sizeof block);
  return SUCCESS;
}
static Status release(void *block, bool pinned) {
  Call call;
  synchronize_device();
  CHECK((range(block, 1).kind == PINNED) == pinned &&
        state.ranges.erase(static_cast<char *>(block)));
  std::free(block);
  return SUCCESS;
}
static Status pin(void *start, size_t size) {
  Call call;
  CHECK(range(start, 1).kind == PAGEABLE &&
        range(static_cast<char *>(start) + size - 1, 1).kind == PAGEABLE);
  state.ranges[static_cast<char *>(start)] = {size, PINNED, current};
  return SUCCESS;
}
static Status unpin(void *start) {
  Call call;
  CHECK(state.ranges.erase(static_cast<char *>(start)));
  return SUCCESS;
}

template <typename Handle> Status create_stream(Handle *out) {
  Call call;
  auto stream = state.all_streams.emplace_back(new Stream{current});
  state.streams[ *out = reinterpret_cast<Handle>(stream.get())] = stream;
  return SUCCESS;
}
static Status destroy_stream(void *handle) {
  Call call;
  return stream(handle), state.streams.erase(handle), SUCCESS;
}
// A query finds work unfinished once, as on a busy device.
static Status wait(Stream &stream, size_t position, bool is_query) {
  bool was_busy = stream.done < position && !stream.pending.empty();
  run_until(stream, position);
  return is_query && was_busy ? NOT_READY : SUCCESS;
}
static Status wait_stream(void *handle, bool is_query) {
  Call call;
  return wait(stream(handle), SIZE_MAX, is_query);
}
template <typename Handle> Status create_event(Handle *out) {
  Call call;
  return state.events.insert(*out = reinterpret_cast<Handle>(new Event{current})), SUCCESS;
}
static Status destroy_event(void *handle) {
  Call call;
  return delete &event(handle), state.events.erase(handle), SUCCESS;
}
static Status record(void *handle, void *on) {
  Call call;
  CHECK(event(handle).device == stream(on).device);
  event(handle) = {current, state.streams[on], stream(on).done + stream(on).pending.size()};
  return SUCCESS;
}
static Status wait_event(void *handle, bool is_query) {
  Call call;
  return wait(*event(handle).stream, event(handle).position, is_query);
}
static Status stream_wait(void *on, void *handle) {
  Call call;
  stream(on).pending.push_back(
      [awaited = event(handle)] { run_until(*awaited.stream, awaited.position); });
  return SUCCESS;
}

// A side is a device's number, or -1 for the host.
static Status copy(void *to, int to_side, const void *from, int from_side, size_t size, void *on) {
  Call call;
  Range target = range(to, size), source = range(from, size);
  for (auto [end, side] : {std::pair{target, to_side}, {source, from_side}})
    CHECK(side < 0 ? end.kind != DEVICE
                   : end.kind != PAGEABLE && (end.kind != DEVICE || end.device == side));
  if (source.kind == PAGEABLE) {
    std::string staged(static_cast<const char *>(from), size);
    stream(on).pending.push_back([=] { std::memcpy(to, staged.data(), size); });
  } else {
    stream(on).pending.push_back([=] { std::memcpy(to, from, size); });
  }
  // Pageable memory is read, and written, before the call returns.
  return target.kind == PAGEABLE ? wait_stream(on, false) : SUCCESS;
}
template <typename T> Status set(void *to, T value, size_t count, void *on) {
  Call call;
  CHECK(uintptr_t(to) % sizeof(T) == 0 && range(to, count * sizeof(T)).kind != PAGEABLE);
  stream(on).pending.push_back([=] { std::fill_n(static_cast<T *>(to), count, value); });
  return SUCCESS;
}

template <typename Handle>
Status load(Handle *out, std::string image, const std::map<std::string, uint64_t> &more_globals) {
  Call call;
  auto module = new Module{current, std::move(image), more_globals, 0, new std::deque<Function>};
  module->globals.insert({{"counter", 41}, {"constructed", 0}});
  for (auto &[name, value] : module->globals)
    state.ranges[reinterpret_cast<char *>(&value)] = {8, DEVICE, current};
  return *out = reinterpret_cast<Handle>(module), SUCCESS;
}
static Status unload(void *handle) {
  Call call;
  auto module = static_cast<Module *>(handle);
  CHECK(module->device == current && module->launches == 0);
  for (auto &[name, value] : module->globals)
    state.ranges.erase(reinterpret_cast<char *>(&value));
  return delete module->functions, delete module, SUCCESS;
}
static Status global(void *address, size_t *size, void *handle, const std::string &name) {
  Call call;
  auto &globals = static_cast<Module *>(handle)->globals;
  if (!globals.count(name))
    return NOT_FOUND;
  *static_cast<void **>(address) = &globals[name], *size = name[0] == '_' ? 8 : 4;
  return SUCCESS;
}
template <typename Handle>
Status function(Handle *out, void *handle, const std::string &name, size_t most_shared) {
  Call call;
  static const std::map<std::string, std::vector<std::pair<size_t, size_t>>> kernels = {
      {"axpy", {{0, 8}, {8, 8}, {16, 4}, {20, 4}}},
      {"store", {{0, 8}, {8, 2}}},
      {"mirror", {{0, 8}}},
      {"bump", {}},
      {"nvptx$device$init", {}}};
  auto module = static_cast<Module *>(handle);
  if (!kernels.count(name) || module->image.find(name) == std::string::npos)
    return NOT_FOUND;
  return *out = reinterpret_cast<Handle>(&module->functions->emplace_back(
             Function{module, name, kernels.at(name), most_shared})),
         SUCCESS;
}

const uint64_t CONSTRUCTOR = 0xc0de;

static void execute(const Function &kernel, const std::string &bytes, unsigned groups,
                    unsigned items) {
  struct {
    float *y, *x;
    int count;
    float a;
  } axpy;
  struct {
    int *to;
    short value;
  } store;
  bytes.copy(reinterpret_cast<char *>(&axpy), sizeof axpy),
      bytes.copy(reinterpret_cast<char *>(&store), sizeof store);
  auto &globals = kernel.module->globals;
  if (kernel.name == "axpy")
    for (int i = 0; i < axpy.count && i < int(groups * items); i++)
      axpy.y[i] += axpy.a * axpy.x[i];
  else if (kernel.name == "mirror")
    for (unsigned i = 0; i < items; i++)
      store.to[i] = items - 1 - i;
  else if (kernel.name == "store")
    *store.to = store.value;
  else if (kernel.name == "bump")
    globals["counter"]++;
  else
    for (auto at = globals["__init_array_start"]; at < globals["__init_array_end"]; at += 8)
      globals["constructed"] += *reinterpret_cast<uint64_t *>(at) == CONSTRUCTOR;
}

// `keys` are the driver's markers for the buffer, its size and the end of the list.
static Status launch(void *handle, unsigned groups, unsigned items, size_t shared, void *on,
                     void **extra, std::vector<void *> keys, bool refuses_padding) {
  Call call;
  auto &kernel = *static_cast<Function *>(handle);
  std::string bytes;
  if (extra) {
    CHECK(extra[0] == keys[0] && extra[2] == keys[1] && extra[4] == keys[2]);
    bytes.assign(static_cast<char *>(extra[1]), *static_cast<size_t *>(extra[3]));
  }
  size_t needed = kernel.parameters.empty()
                      ? 0
                      : kernel.parameters.back().first + kernel.parameters.back().second;
  CHECK(kernel.module->device == current && bytes.size() >= needed);
  if (!groups || !items || shared > kernel.most_shared ||
      (refuses_padding && bytes.size() > needed))
    return INVALID_VALUE;
  kernel.module->launches++;
  stream(on).pending.push_back(
      [=, &kernel] { execute(kernel, bytes, groups, items), kernel.module->launches--; });
  return SUCCESS;
}

static Status start() {
  return std::getenv("DOUBLE_IS_BROKEN") ? INVALID_VALUE : (state.started = true, SUCCESS);
}

} // namespace model
