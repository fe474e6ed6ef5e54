// The device under test, and the steps that many of the suite's cases take on it.
#pragma once

#include "../../cases.h"
#include "../client.h"
#include "../gate.h"
#include "versions.h"

// From the command line.
inline ol_platform_backend_t backend;
inline std::string image;

// Found anew for each case, since handles do not outlast a shutdown.
inline ol_device_handle_t device;
inline ol_device_handle_t host;

// A call that is given no queue does its work before it returns.
constexpr ol_queue_handle_t NO_QUEUE = nullptr;

// What the kernels' variable `counter` starts as. The kernel `bump` adds one.
constexpr int INITIAL_COUNTER = 41;

// The arguments of the kernel `store`. The struct has padding at its end, which CUDA refuses.
struct StoreArguments {
  int *to;
  short value;
};

inline FieldSizes field_sizes(StoreArguments) { return {sizeof(int *), sizeof(short)}; }

// Unless there is an overload for them, arguments are all words.
template <typename Arguments> FieldSizes field_sizes(Arguments) {
  return FieldSizes(sizeof(Arguments) / sizeof(void *), sizeof(void *));
}

inline bool is_host() { return backend == OL_PLATFORM_BACKEND_HOST; }
inline bool is_gpu() { return !is_host(); }
inline bool is_not_amd() { return backend != OL_PLATFORM_BACKEND_AMDGPU; }

inline void start_library() {
  OK(initialize());
  std::vector<ol_device_handle_t> devices = devices_of(backend);
  CHECK(!devices.empty());
  // Not the first: a driver falls back on that one, which would hide a device that was never set.
  device = devices.back();
  host = host_device();
}

// A queue that lasts as long as its scope.
struct Queue {
  ol_queue_handle_t handle;

  explicit Queue(ol_device_handle_t owner = device) { OK(olCreateQueue(owner, &handle)); }
  Queue(const Queue &) = delete;
  ~Queue() { OK(olDestroyQueue(handle)); }
  operator ol_queue_handle_t() const { return handle; }
};

// An event that completes with the work that the queue has now.
inline ol_event_handle_t record_event(ol_queue_handle_t queue) {
  ol_event_handle_t event;
  OK(create_event(queue, &event));
  return event;
}

template <typename T>
T *allocate(size_t count, ol_alloc_type_t type = OL_ALLOC_TYPE_DEVICE,
            ol_device_handle_t owner = device) {
  void *memory;
  OK(olMemAlloc(owner, type, count * sizeof(T), &memory));
  return static_cast<T *>(memory);
}

inline void fill_bytes(ol_queue_handle_t queue, char *to, char value, size_t count) {
  OK(olMemFill(queue, to, sizeof value, &value, count));
}

template <typename T> std::vector<T> download(const T *from, size_t count) {
  std::vector<T> values(count);
  OK(olMemcpy(NO_QUEUE, values.data(), host, from, device, count * sizeof(T)));
  return values;
}

template <typename T> T download_one(const T *from) { return download(from, 1).front(); }

inline ol_program_handle_t load_program(const std::string &bytes = image) {
  ol_program_handle_t program;
  OK(olCreateProgram(device, bytes.data(), bytes.size(), &program));
  return program;
}

inline ol_symbol_handle_t find_kernel(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t kernel;
  OK(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

inline ol_symbol_handle_t find_variable(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t variable;
  OK(olGetSymbol(program, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE, &variable));
  return variable;
}

// Where a program's variable is on the device. It must have the size of a T.
template <typename T> T *address_of(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t variable = find_variable(program, name);
  CHECK(info<size_t>(olGetSymbolInfo, variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE) == sizeof(T));
  return info<T *>(olGetSymbolInfo, variable, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
}

template <typename Arguments>
ol_result_t try_to_launch(ol_queue_handle_t queue, ol_symbol_handle_t kernel, Arguments arguments,
                          ol_kernel_launch_size_args_t size = line_of(1, 1)) {
  return launch_fields(queue, device, kernel, &arguments, sizeof arguments, field_sizes(arguments),
                       size);
}

template <typename Arguments>
void launch(ol_queue_handle_t queue, ol_symbol_handle_t kernel, Arguments arguments,
            ol_kernel_launch_size_args_t size = line_of(1, 1)) {
  OK(try_to_launch(queue, kernel, arguments, size));
}

// Launches one work item unless told otherwise, and leaves the result to the caller.
inline ol_result_t launch_without_arguments(ol_queue_handle_t queue, ol_symbol_handle_t kernel,
                                            ol_kernel_launch_size_args_t size = line_of(1, 1)) {
  return launch_fields(queue, device, kernel, nullptr, 0, {}, size);
}
