// AQL packets: when one is ready, and what completing it means.
#include "simulator.h"

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

constexpr uint16_t PACKET_TYPE_MASK = (1 << HSA_PACKET_HEADER_WIDTH_TYPE) - 1;
constexpr int BARRIER_DEPENDENCIES = 5;

// Every kind of packet has its header first and its completion signal last.
union packet {
  uint16_t header;
  dispatch_packet dispatch;
  hsa_barrier_and_packet_t barrier; // An OR barrier has the same layout.
  hsa_amd_barrier_value_packet_t value_barrier;
};

static int64_t signal_value(hsa_signal_t handle) {
  const amd_signal_t *signal = (const amd_signal_t *)handle.handle;
  return __atomic_load_n(&signal->value, __ATOMIC_ACQUIRE);
}

struct dependencies {
  int finished;
  int pending;
};

static struct dependencies count_dependencies(const hsa_barrier_and_packet_t *barrier) {
  struct dependencies count = {};
  for (int index = 0; index < BARRIER_DEPENDENCIES; index++) {
    hsa_signal_t signal = barrier->dep_signal[index];
    if (signal.handle == 0)
      continue;
    if (signal_value(signal) == 0)
      count.finished++;
    else
      count.pending++;
  }
  return count;
}

static bool condition_holds(const hsa_amd_barrier_value_packet_t *barrier) {
  if (barrier->signal.handle == 0)
    return true;
  int64_t value = signal_value(barrier->signal) & barrier->mask;
  switch (barrier->cond) {
  case HSA_SIGNAL_CONDITION_EQ:
    return value == barrier->value;
  case HSA_SIGNAL_CONDITION_NE:
    return value != barrier->value;
  case HSA_SIGNAL_CONDITION_LT:
    return value < barrier->value;
  default:
    return value >= barrier->value;
  }
}

static bool is_ready(hsa_packet_type_t type, const union packet *packet) {
  switch (type) {
  case HSA_PACKET_TYPE_INVALID:
    // The runtime has reserved the slot, and is still filling it.
    return false;
  case HSA_PACKET_TYPE_BARRIER_AND:
    return count_dependencies(&packet->barrier).pending == 0;
  case HSA_PACKET_TYPE_BARRIER_OR: {
    struct dependencies count = count_dependencies(&packet->barrier);
    return count.finished > 0 || count.pending == 0;
  }
  case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
    if (packet->value_barrier.header.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
      return condition_holds(&packet->value_barrier);
    // AMD's other packet flushes the GPU's caches, of which there are none.
    return true;
  default:
    return true;
  }
}

static void complete(amd_signal_t *signal) {
  // The decrement lets the signal's owner free it, so all else comes first.
  bool has_sleeper = signal->event_mailbox_ptr != 0;
  uint32_t event = signal->event_id;
  signal->start_ts = gpu_ticks();
  signal->end_ts = signal->start_ts;

  __atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
  if (has_sleeper)
    set_event(event, true);
}

bool retire_next_packet(const struct queue *queue) {
  amd_queue_t *ring = queue->ring;
  uint64_t next = ring->read_dispatch_id;
  uint64_t end = __atomic_load_n(&ring->write_dispatch_id, __ATOMIC_ACQUIRE);
  if (next >= end)
    return false;

  union packet *slots = ring->hsa_queue.base_address;
  union packet *packet = &slots[next % ring->hsa_queue.size];
  uint16_t header = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE);
  hsa_packet_type_t type = header & PACKET_TYPE_MASK;
  if (!is_ready(type, packet))
    return false;
  if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH)
    dispatch(queue->gpu, &packet->dispatch);

  // Advancing the index hands the slot back, so the signal is read before that.
  hsa_signal_t completion = packet->dispatch.completion_signal;
  packet->header = HSA_PACKET_TYPE_INVALID;
  __atomic_store_n(&ring->read_dispatch_id, next + 1, __ATOMIC_RELEASE);
  if (completion.handle != 0)
    complete((amd_signal_t *)completion.handle);
  return true;
}
