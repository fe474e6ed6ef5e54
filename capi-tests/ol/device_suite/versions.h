// The calls that differ between LLVM 22 and 23, in the form of whichever header is in use.
#pragma once

#include "../client.h"

// The sizes of the fields of a struct of arguments, which has no padding between them.
using FieldSizes = std::vector<size_t>;

// Only LLVM 23's header has this macro.
#ifdef OL_INIT_ARGS_INIT

constexpr bool IS_LLVM_23 = true;
constexpr ol_memory_register_flags_t PIN = OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY;

inline ol_result_t initialize() { return olInit(nullptr); }

inline ol_result_t create_event(ol_queue_handle_t queue, ol_event_handle_t *event) {
  return olCreateEvent(queue, OL_EVENT_FLAGS_NONE, event);
}

inline ol_result_t unregister(ol_device_handle_t owner, void *address) {
  return olMemUnregister(owner, address, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY);
}

inline ol_result_t launch_fields(ol_queue_handle_t queue, ol_device_handle_t owner,
                                 ol_symbol_handle_t kernel, void *arguments, size_t /*total_size*/,
                                 const FieldSizes &sizes, ol_kernel_launch_size_args_t size) {
  std::vector<void *> pointers;
  char *next = static_cast<char *>(arguments);
  for (size_t field_size : sizes) {
    pointers.push_back(next);
    next += field_size;
  }
  return olLaunchKernel(queue, owner, kernel, &size, /*Properties=*/nullptr, sizes.size(),
                        pointers.data(), sizes.data());
}

#else

constexpr bool IS_LLVM_23 = false;
constexpr ol_memory_register_flags_t PIN = 0;

inline ol_result_t initialize() { return olInit(); }

inline ol_result_t create_event(ol_queue_handle_t queue, ol_event_handle_t *event) {
  return olCreateEvent(queue, event);
}

inline ol_result_t unregister(ol_device_handle_t owner, void *address) {
  return olMemUnregister(owner, address);
}

inline ol_result_t launch_fields(ol_queue_handle_t queue, ol_device_handle_t owner,
                                 ol_symbol_handle_t kernel, void *arguments, size_t total_size,
                                 const FieldSizes &, ol_kernel_launch_size_args_t size) {
  return olLaunchKernel(queue, owner, kernel, arguments, total_size, &size);
}

#endif
