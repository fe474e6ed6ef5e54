// The driver's requests, as linux/kfd_ioctl.h defines them.
#include "simulator.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// This version has RUNTIME_ENABLE, but does not yet track the ages of events.
constexpr uint32_t DRIVER_MAJOR_VERSION = 1;
constexpr uint32_t DRIVER_MINOR_VERSION = 13;

// ROCm 5 sends this in place of RUNTIME_ENABLE. Only AMD's own driver had it.
constexpr unsigned OLD_DEBUGGER_REQUEST = 0x82;

constexpr uint64_t GIB = 1ull << 30;
constexpr uint64_t FREE_MEMORY = 16 * GIB;

// The GPU's address space: what it shares with the host, then two windows.
constexpr uint64_t SHARED_FIRST = 0x10000;
constexpr uint64_t SHARED_LAST = (1ull << 47) - 1;
constexpr uint64_t LDS_WINDOW = 1ull << 48;
constexpr uint64_t SCRATCH_WINDOW = 1ull << 49;
constexpr uint64_t WINDOW_SIZE = 4 * GIB;

static int get_version(struct kfd_ioctl_get_version_args *request) {
  request->major_version = DRIVER_MAJOR_VERSION;
  request->minor_version = DRIVER_MINOR_VERSION;
  return 0;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *request) {
  struct kfd_process_device_apertures *records = (void *)request->kfd_process_device_apertures_ptr;
  // ROCr makes room for every node, but the CPU's node has no record.
  uint32_t gpu_count = request->num_of_nodes - 1;
  for (uint32_t gpu = 0; gpu < gpu_count; gpu++) {
    records[gpu] = (struct kfd_process_device_apertures){
        .gpu_id = FIRST_GPU_ID + gpu,
        .gpuvm_base = SHARED_FIRST,
        .gpuvm_limit = SHARED_LAST,
        .lds_base = LDS_WINDOW,
        .lds_limit = LDS_WINDOW + WINDOW_SIZE - 1,
        .scratch_base = SCRATCH_WINDOW,
        .scratch_limit = SCRATCH_WINDOW + WINDOW_SIZE - 1,
    };
  }
  request->num_of_nodes = gpu_count;
  return 0;
}

// The pages come later, from mmap. All that is needed here is a unique handle.
static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *request) {
  static _Atomic uint64_t next_handle = 1;
  record_block(request);
  request->handle = next_handle++;
  request->mmap_offset = 0;
  return 0;
}

static int map(struct kfd_ioctl_map_memory_to_gpu_args *request) {
  request->n_success = request->n_devices;
  return 0;
}

static int unmap(struct kfd_ioctl_unmap_memory_from_gpu_args *request) {
  request->n_success = request->n_devices;
  return 0;
}

static int get_free_memory(struct kfd_ioctl_get_available_memory_args *request) {
  request->available = FREE_MEMORY;
  return 0;
}

static int get_clocks(struct kfd_ioctl_get_clock_counters_args *request) {
  request->gpu_clock_counter = gpu_ticks();
  request->cpu_clock_counter = nanoseconds(CLOCK_BOOTTIME);
  request->system_clock_counter = request->cpu_clock_counter;
  request->system_clock_freq = NANOSECONDS_PER_SECOND;
  return 0;
}

// Any mode is granted. A negative one is a question, and the default is off.
static int set_xnack(struct kfd_ioctl_set_xnack_mode_args *request) {
  if (request->xnack_enabled < 0)
    request->xnack_enabled = 0;
  return 0;
}

static int enable_runtime(struct kfd_ioctl_runtime_enable_args *request) {
  set_loader_list((const struct r_debug *)request->r_debug);
  return 0;
}

// Returns 0 or an errno value. A request's code also holds the size of its
// struct, which varies between releases, so only its number is compared.
static int answer(unsigned long code, void *request) {
  switch (_IOC_NR(code)) {
  case _IOC_NR(AMDKFD_IOC_GET_VERSION):
    return get_version(request);
  case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
    return get_apertures(request);
  case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
    return allocate(request);
  case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
    return map(request);
  case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
    return unmap(request);
  case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
    return get_free_memory(request);
  case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
    return get_clocks(request);
  case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
    return set_xnack(request);
  case _IOC_NR(AMDKFD_IOC_RUNTIME_ENABLE):
    return enable_runtime(request);
  case OLD_DEBUGGER_REQUEST:
    return refuse_old_debugger();

  case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
    return create_queue(request);
  case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): {
    struct kfd_ioctl_destroy_queue_args *queue = request;
    return destroy_queue(queue->queue_id);
  }

  case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
    return create_event(request);
  case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): {
    struct kfd_ioctl_destroy_event_args *event = request;
    return destroy_event(event->event_id);
  }
  case _IOC_NR(AMDKFD_IOC_SET_EVENT): {
    struct kfd_ioctl_set_event_args *event = request;
    return set_event(event->event_id, true);
  }
  case _IOC_NR(AMDKFD_IOC_RESET_EVENT): {
    struct kfd_ioctl_reset_event_args *event = request;
    return set_event(event->event_id, false);
  }
  case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
    return wait_for_events(request);

  // These configure hardware that is not there.
  case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
  case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
  case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
  case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
  case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
  case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
  case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
  case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
    return 0;

  default:
    fprintf(stderr, "simulator: unknown amdkfd request %#lx\n", _IOC_NR(code));
    return EINVAL;
  }
}

INTERPOSED int ioctl(int descriptor, unsigned long code, ...) {
  va_list arguments;
  va_start(arguments, code);
  void *request = va_arg(arguments, void *);
  va_end(arguments);

  if (!is_device(descriptor))
    return syscall(SYS_ioctl, descriptor, code, request);

  bool is_for_amdkfd = _IOC_TYPE(code) == AMDKFD_IOCTL_BASE;
  int error = is_for_amdkfd ? answer(code, request) : EINVAL;
  if (error == 0)
    return 0;
  errno = error;
  return -1;
}
