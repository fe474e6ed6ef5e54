// Everything that a device must do: device_suite host|cuda|amdgpu IMAGE
#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include "client.h"

static ol_platform_backend_t backend;
static ol_device_handle_t device, host;
static std::string image;

struct Queue {
  ol_queue_handle_t handle;
  explicit Queue(ol_device_handle_t on = device) { OK(olCreateQueue(on, &handle)); }
  Queue(const Queue &) = delete;
  ~Queue() { OK(olDestroyQueue(handle)); }
  operator ol_queue_handle_t() const { return handle; }
};

// Holds a queue back until it is opened.
struct Gate {
  std::promise<void> promise;
  explicit Gate(ol_queue_handle_t queue) {
    auto wait = [](void *opened) {
      std::unique_ptr<std::future<void>>(static_cast<std::future<void> *>(opened))->wait();
    };
    OK(olLaunchHostFunction(queue, wait, new std::future<void>(promise.get_future())));
  }
  void open() { promise.set_value(); }
};

template <typename T>
T *allocate(size_t count, ol_alloc_type_t type = OL_ALLOC_TYPE_DEVICE,
            ol_device_handle_t on = device) {
  void *memory;
  OK(olMemAlloc(on, type, count * sizeof(T), &memory));
  return static_cast<T *>(memory);
}
template <typename T>
std::vector<T> download(const T *from, size_t count, ol_device_handle_t on = device) {
  std::vector<T> values(count);
  OK(olMemcpy(nullptr, values.data(), host, from, on, count * sizeof(T)));
  return values;
}
static ol_program_handle_t load(const std::string &bytes = image) {
  ol_program_handle_t program;
  OK(olCreateProgram(device, bytes.data(), bytes.size(), &program));
  return program;
}
static ol_symbol_handle_t symbol(ol_program_handle_t program, const char *name,
                                 ol_symbol_kind_t kind = OL_SYMBOL_KIND_KERNEL) {
  ol_symbol_handle_t found;
  OK(olGetSymbol(program, name, kind, &found));
  return found;
}
template <typename T> T *global(ol_program_handle_t program, const char *name) {
  auto variable = symbol(program, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE);
  CHECK(info<size_t>(olGetSymbolInfo, variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE) == sizeof(T));
  return info<T *>(olGetSymbolInfo, variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
}
template <typename T>
void launch(ol_queue_handle_t queue, ol_symbol_handle_t kernel, T arguments,
            ol_kernel_launch_size_args_t size = line_of(1, 1)) {
  OK(olLaunchKernel(queue, device, kernel, &arguments, sizeof arguments, &size));
}
static bool is_complete(ol_event_handle_t event) {
  return info<bool>(olGetEventInfo, event, OL_EVENT_INFO_IS_COMPLETE);
}
struct Store {
  int *to;
  short value;
};

static void properties() {
  for (int property = OL_DEVICE_INFO_NAME; property < OL_DEVICE_INFO_LAST; property++) {
    char value[256] = {};
    OK(olGetDeviceInfo(device, ol_device_info_t(property), sizeof value, value));
    bool may_be_zero = property == OL_DEVICE_INFO_HALF_FP_CONFIG ||
                       property == OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF ||
                       (property == OL_DEVICE_INFO_VENDOR_ID && device == host);
    CHECK(may_be_zero || std::any_of(value, value + 8, [](char byte) { return byte != 0; }));
  }
}

static void memory() {
  for (auto type : {OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_MANAGED}) {
    char *block = allocate<char>(1001, type);
    CHECK(uintptr_t(block) % 16 == 0 &&
          info<char *>(olGetMemInfo, block + 1000, OL_MEM_INFO_BASE) == block);
    CHECK(info<size_t>(olGetMemInfo, block, OL_MEM_INFO_SIZE) == 1001 &&
          info<ol_alloc_type_t>(olGetMemInfo, block, OL_MEM_INFO_TYPE) == type);
    CHECK(info<ol_device_handle_t>(olGetMemInfo, block, OL_MEM_INFO_DEVICE) == device);
    size_t size;
    FAILS(NOT_FOUND, olGetMemInfoSize(block + 1001, OL_MEM_INFO_SIZE, &size));
    FAILS(INVALID_ARGUMENT, olMemFree(block + 1));
    OK(olMemFree(block));
    FAILS(INVALID_ARGUMENT, olMemFree(block));
  }
  void *pinned, *inner;
  FAILS(OUT_OF_RESOURCES, olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size_t(1) << 47, &pinned));
  FAILS(INVALID_ENUMERATION, olMemAlloc(device, OL_ALLOC_TYPE_LAST, 1, &pinned));

  alignas(4096) static char pages[4 * 4096];
  OK(olMemRegister(device, pages + 4096, 4096, 0, &pinned));
  OK(olMemRegister(device, pages + 4100, 8, 0, &inner));
  CHECK(inner == static_cast<char *>(pinned) + 4);
  FAILS(INVALID_ARGUMENT, olMemRegister(device, pages, 4097, 0, &inner));
  FAILS(INVALID_ARGUMENT, olMemRegister(device, pages + 8000, 4096, 0, &inner));
  FAILS(INVALID_ARGUMENT, olMemUnregister(device, pages));
  OK(olMemRegister(device, pages + 8192, 4096, 0, &inner));
  // Ranges are per device, although a driver pins for all its devices at once.
  auto sibling = devices_of(backend).front();
  OK(olMemRegister(sibling, pages + 4096, 4096, 0, &inner));
  for (int offset : {8192, 4096, 8191})
    OK(olMemUnregister(device, pages + offset));
  OK(olMemUnregister(sibling, pages + 4096));
  FAILS(INVALID_ARGUMENT, olMemUnregister(device, pages + 4096));
  char *staging = allocate<char>(64, OL_ALLOC_TYPE_HOST);
  OK(olMemRegister(device, staging + 8, 8, 0, &inner));
  OK(olMemUnregister(device, staging + 8));
  OK(olMemFree(staging));
}

static void fills_and_copies() {
  Queue queue;
  const size_t size = 140000;
  char *block = allocate<char>(size);
  for (size_t length : {1, 2, 3, 4, 8, 17, 1000}) {
    for (size_t offset : {0, 1, 2}) {
      std::vector<char> pattern(length), expected(size, '.');
      for (size_t index = 0; index < length; index++)
        pattern[index] = char(index * 7 + 1);
      size_t count = (size - 5) / length * length;
      for (size_t index = 0; index < count; index++)
        expected[offset + index] = pattern[index % length];
      OK(olMemFill(nullptr, block, 1, ".", size));
      Gate gate(queue);
      OK(olMemFill(queue, block + offset, length, pattern.data(), count));
      pattern.assign(length, 0);
      gate.open();
      OK(olSyncQueue(queue));
      CHECK(download(block, size) == expected);
    }
  }
  FAILS(INVALID_SIZE, olMemFill(queue, block, 0, "", 0));
  FAILS(INVALID_SIZE, olMemFill(queue, block + 1, 1, "", size));
  OK(olMemFill(queue, block, 2, "ab", 0));

  // To and from every device there is, of any vendor, in the order of one queue.
  for (auto kind :
       {OL_PLATFORM_BACKEND_CUDA, OL_PLATFORM_BACKEND_AMDGPU, OL_PLATFORM_BACKEND_HOST}) {
    for (auto other : devices_of(kind)) {
      char *far = allocate<char>(6, OL_ALLOC_TYPE_DEVICE, other), back[6] = {};
      OK(olMemFill(queue, block, 1, ".", 16));
      OK(olMemcpy(queue, block, device, "there", host, 6));
      OK(olMemcpy(queue, far, other, block, device, 6));
      OK(olMemcpy(queue, block + 8, device, far, other, 6));
      OK(olMemcpy(queue, back, host, block + 8, device, 6));
      OK(olSyncQueue(queue));
      CHECK(back == std::string("there"));
      OK(olMemFree(far));
    }
  }
  char byte;
  if (device != host)
    FAILS(INVALID_ARGUMENT, olMemcpy(queue, &byte, host, "", host, 1));
  OK(olMemFree(block));
}

static void queues_and_events() {
  char *block = allocate<char>(2);
  Queue follower, on_host(host);
  ol_queue_handle_t leader;
  ol_event_handle_t before, after, followed;
  OK(olCreateQueue(device, &leader));
  OK(olCreateEvent(leader, &before));
  Gate gate(leader);
  OK(olMemFill(leader, block, 1, "a", 1));
  OK(olCreateEvent(leader, &after));
  OK(olSyncEvent(before));
  CHECK(is_complete(before) && !is_complete(after) &&
        !info<bool>(olGetQueueInfo, leader, OL_QUEUE_INFO_EMPTY));
  ol_event_handle_t with_null[] = {after, nullptr};
  FAILS(INVALID_NULL_HANDLE, olWaitEvents(follower, with_null, 2));
  OK(olWaitEvents(leader, &after, 1));
  OK(olWaitEvents(follower, with_null, 0));
  OK(olSyncQueue(follower));

  OK(olWaitEvents(follower, &after, 1));
  OK(olMemcpy(follower, block + 1, device, block, device, 1));
  OK(olCreateEvent(follower, &followed));
  char seen = 0;
  OK(olWaitEvents(on_host, &followed, 1));
  OK(olMemcpy(on_host, &seen, host, block + 1, device, 1));
  OK(olDestroyEvent(followed));
  OK(olDestroyQueue(leader));
  CHECK(info<ol_queue_handle_t>(olGetEventInfo, after, OL_EVENT_INFO_QUEUE) == leader);
  gate.open();
  OK(olSyncQueue(on_host));
  CHECK(seen == 'a' && is_complete(after));
  OK(olSyncQueue(follower));
  CHECK(info<bool>(olGetQueueInfo, follower.handle, OL_QUEUE_INFO_EMPTY));

  // With no gate in the way, a GPU's queues wait for each other in the driver.
  Queue second;
  OK(olMemFill(follower, block, 1, "b", 1));
  OK(olCreateEvent(follower, &followed));
  OK(olWaitEvents(second, &followed, 1));
  OK(olMemcpy(second, &seen, host, block, device, 1));
  OK(olSyncQueue(second));
  CHECK(seen == 'b');

  static std::thread::id caller;
  auto ask = [](void *own) {
    caller = std::this_thread::get_id();
    auto queue = static_cast<ol_queue_handle_t>(own);
    CHECK(info<ol_device_handle_t>(olGetQueueInfo, queue, OL_QUEUE_INFO_DEVICE) == device &&
          !info<bool>(olGetQueueInfo, queue, OL_QUEUE_INFO_EMPTY));
    FAILS(UNSUPPORTED, olSyncQueue(queue));
  };
  OK(olLaunchHostFunction(follower, ask, follower.handle));
  OK(olSyncQueue(follower));
  CHECK(caller != std::thread::id() && caller != std::this_thread::get_id());
  for (auto event : {before, after, followed})
    OK(olDestroyEvent(event));
  OK(olMemFree(block));
}

static std::string bundle_for(const std::string &id, const std::string &payload) {
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
  for (uint64_t field : {size_t(1), 56 + id.size(), payload.size(), id.size()})
    for (int shift = 0; shift < 64; shift += 8)
      bundle += char(field >> shift);
  return bundle + id + payload;
}

static void programs() {
  auto program = load(), twin = load();
  Queue queue;
  auto bump = symbol(program, "bump"),
       counter = symbol(program, "counter", OL_SYMBOL_KIND_GLOBAL_VARIABLE);
  CHECK(bump == symbol(program, "bump") &&
        info<ol_symbol_kind_t>(olGetSymbolInfo, bump, OL_SYMBOL_INFO_KIND) ==
            OL_SYMBOL_KIND_KERNEL);
  auto once = line_of(1, 1);
  OK(olLaunchKernel(nullptr, device, bump, nullptr, 0, &once));
  CHECK(download(global<int>(program, "counter"), 1)[0] == 42 &&
        download(global<int>(twin, "counter"), 1)[0] == 41);
  // On AMD GPUs constructors are left to HIP.
  CHECK(backend == OL_PLATFORM_BACKEND_AMDGPU ||
        download(global<int>(program, "constructed"), 1)[0] == 1);

  const int count = 1000;
  std::vector<float> ones(count, 1);
  float *x = allocate<float>(count), *y = allocate<float>(count);
  for (float *to : {x, y})
    OK(olMemcpy(queue, to, device, ones.data(), host, count * sizeof(float)));
  struct {
    float *y, *x;
    int count;
    float a;
  } axpy = {y, x, count, 2};
  launch(queue, symbol(program, "axpy"), axpy, line_of(16, 64));
  int *numbers = allocate<int>(64);
  launch(queue, symbol(program, "mirror"), numbers, line_of(1, 64, 60 << 10));
  OK(olSyncQueue(queue));
  CHECK(download(y, count) == std::vector<float>(count, 3) && download(numbers, 64)[1] == 62);

  size_t size = 0;
  ol_symbol_handle_t unset;
  OK(olCalculateOptimalOccupancy(device, symbol(program, "axpy"), 0, &size));
  CHECK(size > 0);
  FAILS(SYMBOL_KIND, olCalculateOptimalOccupancy(device, counter, 0, &size));
  FAILS(SYMBOL_KIND, olGetSymbolInfoSize(bump, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, &size));
  FAILS(SYMBOL_KIND, olLaunchKernel(queue, device, counter, nullptr, 0, &once));
  for (const char *name : {"absent", "counter", "puts"})
    FAILS(NOT_FOUND, olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &unset));
  FAILS(INVALID_ENUMERATION, olGetSymbol(program, "bump", OL_SYMBOL_KIND_LAST, &unset));
  if (device != host)
    FAILS(INVALID_DEVICE, olLaunchKernel(Queue(host), device, counter, nullptr, 0, &once));
  auto none = line_of(0, 1);
  FAILS(INVALID_VALUE,
        olLaunchKernel(queue, device, symbol(program, "axpy"), &axpy, sizeof axpy, &none));

  // One launch is already with the device when its program goes, and one is still held back.
  // `Store` has tail padding.
  launch(queue, symbol(twin, "store"), Store{numbers, 7});
  OK(olDestroyProgram(twin));
  Gate gate(queue);
  launch(queue, symbol(program, "store"), Store{numbers + 1, -8});
  OK(olMemcpy(queue, numbers + 2, device, global<int>(program, "counter"), device, sizeof(int)));
  OK(olDestroyProgram(program));
  FAILS(INVALID_ARGUMENT, olLaunchKernel(queue, device, bump, nullptr, 0, &once));
  gate.open();
  OK(olSyncQueue(queue));
  CHECK(download(numbers, 3) == (std::vector<int>{7, -8, 42}));

  std::string foreign = bundle_for("hip-amdgcn-amd-amdhsa--gfx600", "old code");
  std::string cut = backend == OL_PLATFORM_BACKEND_CUDA
                        ? std::string("\x50\xed\x55\xba\1\0\x10\0\x40\0\0\0\0\0\0\0", 16)
                        : image.substr(0, image.size() / 2);
  for (const std::string &bytes : {image, std::string(), std::string("text"), cut, foreign}) {
    bool valid;
    OK(olIsValidBinary(device, bytes.data(), bytes.size(), &valid));
    CHECK(valid == (bytes == image));
    if (!valid)
      FAILS(INVALID_BINARY, olCreateProgram(device, bytes.data(), bytes.size(), &twin));
  }
  CHECK(std::strstr(olCreateProgram(device, foreign.data(), foreign.size(), &twin)->Details,
                    "gfx600"));
  if (backend != OL_PLATFORM_BACKEND_AMDGPU)
    OK(olDestroyProgram(
        load(foreign + bundle_for(device == host ? "openmp-" HOST_TRIPLE "-"
                                                 : "openmp-nvptx64-nvidia-cuda--sm_70",
                                  image))));
  for (void *block : {(void *)x, (void *)y, (void *)numbers})
    OK(olMemFree(block));
}

static void host_conventions() {
  auto program = load();
  long out[20], words[21] = {long(out)};
  for (int index = 1; index <= 20; index++)
    words[index] = index * 3;
  auto size = line_of(9, 9);
  OK(olLaunchKernel(nullptr, host, symbol(program, "many"), words, sizeof words, &size));
  CHECK(std::equal(out, out + 20, words + 1));
  std::vector<int> visits(7 * 5 * 3);
  launch(nullptr, symbol(program, "visit"), visits.data(), {3, {7, 5, 3}, {1, 1, 1}, 0});
  CHECK(visits == std::vector<int>(visits.size(), 1));
  int destructed = 0;
  *global<int *>(program, "on_destruction") = &destructed;
  OK(olDestroyProgram(program));
  CHECK(destructed == 1);
}

static void many_threads() {
  Queue shared;
  auto program = load();
  static std::atomic<int> calls;
  std::vector<std::thread> threads;
  for (short number = 0; number < 8; number++)
    threads.emplace_back([&, number] {
      for (short round = 0; round < 20; round++) {
        OK(olInit());
        Queue own;
        int *cell = allocate<int>(1);
        ol_event_handle_t stored;
        launch(own, symbol(program, "store"), Store{cell, short(number * 100 + round)});
        OK(olCreateEvent(own, &stored));
        OK(olWaitEvents(shared, &stored, 1));
        OK(olDestroyEvent(stored));
        OK(olLaunchHostFunction(shared, [](void *) { calls++; }, nullptr));
        OK(olSyncQueue(shared));
        CHECK(download(cell, 1)[0] == number * 100 + round);
        OK(olMemFree(cell));
        OK(olShutDown());
      }
    });
  for (auto &thread : threads)
    thread.join();
  CHECK(calls == 160);
  OK(olDestroyProgram(program));
}

static void check_refused(void *handle) {
  size_t size;
  FAILS(INVALID_PLATFORM,
        olGetPlatformInfoSize(ol_platform_handle_t(handle), OL_PLATFORM_INFO_NAME, &size));
  FAILS(INVALID_DEVICE,
        olGetDeviceInfoSize(ol_device_handle_t(handle), OL_DEVICE_INFO_NAME, &size));
  FAILS(INVALID_QUEUE, olSyncQueue(ol_queue_handle_t(handle)));
  FAILS(INVALID_EVENT, olDestroyEvent(ol_event_handle_t(handle)));
  FAILS(INVALID_ARGUMENT, olDestroyProgram(ol_program_handle_t(handle)));
  FAILS(INVALID_ARGUMENT,
        olGetSymbolInfoSize(ol_symbol_handle_t(handle), OL_SYMBOL_INFO_KIND, &size));
}

static void bad_handles_and_restart() {
  ol_queue_handle_t destroyed = Queue(), live;
  ol_event_handle_t event;
  OK(olCreateQueue(device, &live));
  OK(olCreateEvent(live, &event));
  for (void *handle : {(void *)destroyed, (void *)&event, (void *)1})
    check_refused(handle);
  FAILS(INVALID_QUEUE, olSyncQueue(ol_queue_handle_t(event)));
  FAILS(INVALID_DEVICE, olCreateQueue(ol_device_handle_t(live), &destroyed));

  auto program = load();
  std::vector<void *> old = {device,
                             live,
                             event,
                             program,
                             symbol(program, "bump"),
                             info<void *>(olGetDeviceInfo, device, OL_DEVICE_INFO_PLATFORM)};
  char *block = allocate<char>(1);
  static bool finished;
  auto slow_query = [](void *) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    finished = !devices_of(backend).empty();
  };
  OK(olLaunchHostFunction(live, slow_query, nullptr));
  OK(olMemFill(live, block, 1, "", 1));
  OK(olShutDown());
  CHECK(finished);
  OK(olInit());
  for (void *handle : old)
    check_refused(handle);
  FAILS(INVALID_ARGUMENT, olMemFree(block));
}

int main(int argc, char **argv) {
  CHECK(argc >= 3);
  std::string name = argv[1];
  backend = name == "cuda"     ? OL_PLATFORM_BACKEND_CUDA
            : name == "amdgpu" ? OL_PLATFORM_BACKEND_AMDGPU
                               : OL_PLATFORM_BACKEND_HOST;
  image = read_file(argv[2]);
  OK(olInit());
  CHECK(!devices_of(backend).empty());
  device = devices_of(backend).back(), host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  properties();
  memory();
  fills_and_copies();
  queues_and_events();
  programs();
  if (device == host)
    host_conventions();
  many_threads();
  bad_handles_and_restart();
  std::puts("the device suite passed");

  // A third argument asks for an exit with a queue's thread alive and no shutdown.
  if (argc == 3)
    return OK(olShutDown()), 0;
  device = devices_of(backend).back();
  new Gate(*new Queue);
}
