// A stand-in for Linux's amdkfd driver and the GPUs behind it, preloaded under
// AMD's unmodified runtimes. It executes no GPU instruction.
//
// A kernel launch passes through the files in this order:
//
//   files.c, libdrm.c  ROCr opens what it takes for the driver
//   ioctls.c           it asks for memory, events and queues
//   queues.c           a thread watches those queues
//   packets.c          and retires each packet once it is ready
//   loaded_code.c      a dispatch's kernel is found among the loaded images
//   dispatch.c         it is logged, and perhaps done on the CPU by
//                      runtime_kernels.c or suite_kernels.c
//   events.c           whoever waits for it is woken
#pragma once

#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>
#include <link.h>
#include <linux/kfd_ioctl.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

// Marks a function that replaces one of libc's or libdrm's.
#define INTERPOSED __attribute__((visibility("default")))

// topology.py tells ROCr the same two numbers.
constexpr uint32_t FIRST_GPU_ID = 1000;
constexpr uint32_t COMPUTE_UNITS = 8;

constexpr uint64_t NANOSECONDS_PER_SECOND = 1'000'000'000;
constexpr uint64_t GPU_TICKS_PER_SECOND = 100'000'000;

static inline uint64_t nanoseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

static inline uint64_t gpu_ticks(void) {
  uint64_t tick_length = NANOSECONDS_PER_SECOND / GPU_TICKS_PER_SECOND;
  return nanoseconds(CLOCK_BOOTTIME) / tick_length;
}

// files.c

// Returns a new descriptor whose ioctls and mappings the simulator answers.
int open_device(void);
bool is_device(int descriptor);

// events.c. Here and in queues.c, an int result is 0 or an errno value.

int create_event(struct kfd_ioctl_create_event_args *request);
int destroy_event(uint32_t id);
int set_event(uint32_t id, bool signalled);
int wait_for_events(struct kfd_ioctl_wait_events_args *request);

// queues.c

struct queue {
  amd_queue_t *ring;
  unsigned gpu; // Counted from 0.
};

int create_queue(struct kfd_ioctl_create_queue_args *request);
int destroy_queue(uint32_t id);

// packets.c

// Returns false if the queue is empty, or its first packet has to wait.
bool retire_next_packet(const struct queue *queue);

// loaded_code.c

// A code object, as ROCr's loader laid it out in device memory.
struct image {
  uintptr_t base;
  const Elf64_Sym *symbols;
  size_t symbol_count;
  const char *names;
};

struct kernel {
  struct image image;
  const char *name;
  const uint8_t *code;
  size_t code_size;
};

void set_loader_list(const struct r_debug *list);
// Returns false if no code object holds the kernel with this descriptor.
bool find_kernel(uintptr_t descriptor, struct kernel *kernel);
// Returns null if the image has no such symbol.
void *find_variable(const struct image *image, const char *name);

// dispatch.c, runtime_kernels.c and suite_kernels.c

typedef hsa_kernel_dispatch_packet_t dispatch_packet;

void dispatch(unsigned gpu, const dispatch_packet *packet);
void run_rocr_kernel(const dispatch_packet *packet);
// These two do nothing for a kernel that they do not know.
void run_hip_kernel(const struct kernel *kernel, const dispatch_packet *packet);
void run_suite_kernel(const struct kernel *kernel, const dispatch_packet *packet);

// blocks.c

void record_block(const struct kfd_ioctl_alloc_memory_of_gpu_args *request);
// Where the simulator's thread finds what a kernel knows by this address.
char *on_host(const char *address);

// rocm_5.c

// Set once ROCr has made the request that only its older releases know.
extern bool is_rocm_5;
int refuse_old_debugger(void);
void run_hip_5_kernel(const struct kernel *kernel, const dispatch_packet *packet);
