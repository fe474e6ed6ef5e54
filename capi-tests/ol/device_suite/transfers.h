// Filling and copying memory.
#pragma once

#include "common.h"

// Large enough that a long pattern has to be repeated in several steps.
constexpr size_t FILL_BLOCK_SIZE = 140000;
constexpr char UNTOUCHED = '.';

// Bytes that differ from their neighbours, so that a pattern that has slipped is noticed.
static std::vector<char> make_pattern(size_t length) {
  constexpr size_t STRIDE = 7;
  std::vector<char> pattern(length);
  for (size_t index = 0; index < length; index++) {
    pattern[index] = char(index * STRIDE + 1);
  }
  return pattern;
}

// Fills most of the block from `offset` on, and compares every byte of it.
static void check_fill(ol_queue_handle_t queue, char *block, size_t offset, size_t pattern_length) {
  constexpr size_t MARGIN = 5;
  size_t repeats = (FILL_BLOCK_SIZE - MARGIN) / pattern_length;
  size_t fill_size = repeats * pattern_length;
  std::vector<char> pattern = make_pattern(pattern_length);
  std::vector<char> expected(FILL_BLOCK_SIZE, UNTOUCHED);
  for (size_t index = 0; index < fill_size; index++) {
    expected[offset + index] = pattern[index % pattern_length];
  }

  fill_bytes(NO_QUEUE, block, UNTOUCHED, FILL_BLOCK_SIZE);
  Gate gate(queue);
  OK(olMemFill(queue, block + offset, pattern_length, pattern.data(), fill_size));
  // The call must have copied the pattern, since the fill itself has not run yet.
  pattern.assign(pattern_length, 0);
  gate.open();
  OK(olSyncQueue(queue));
  CHECK(download(block, FILL_BLOCK_SIZE) == expected);
}

// Drivers fill only with aligned patterns of 1, 2 or 4 bytes. The library does the rest.
CASE(a_fill_repeats_any_pattern_at_any_alignment) {
  Queue queue;
  char *block = allocate<char>(FILL_BLOCK_SIZE);
  for (size_t pattern_length : {1, 2, 3, 4, 8, 17, 1000}) {
    for (size_t offset : {0, 1, 2}) {
      check_fill(queue, block, offset, pattern_length);
    }
  }
  OK(olMemFree(block));
}

CASE(a_fill_needs_a_pattern_and_room_but_may_be_empty) {
  Queue queue;
  char *block = allocate<char>(FILL_BLOCK_SIZE);
  const char pattern[] = {'a', 'b'};
  FAILS(INVALID_SIZE, olMemFill(queue, block, /*PatternSize=*/0, pattern, /*FillSize=*/0));
  FAILS(INVALID_SIZE, olMemFill(queue, block + 1, /*PatternSize=*/1, pattern, FILL_BLOCK_SIZE));
  OK(olMemFill(queue, block, sizeof pattern, pattern, /*FillSize=*/0));
  OK(olMemFree(block));
}

// Sends a text from the host to the device, on to `other`, and back the same way.
static void check_round_trip(ol_queue_handle_t queue, ol_device_handle_t other) {
  const char sent[] = "there";
  constexpr size_t SIZE = sizeof sent;
  char *outward = allocate<char>(2 * SIZE);
  char *homeward = outward + SIZE;
  char *on_other = allocate<char>(SIZE, OL_ALLOC_TYPE_DEVICE, other);
  char received[SIZE] = {};

  fill_bytes(queue, outward, UNTOUCHED, 2 * SIZE);
  OK(olMemcpy(queue, outward, device, sent, host, SIZE));
  OK(olMemcpy(queue, on_other, other, outward, device, SIZE));
  OK(olMemcpy(queue, homeward, device, on_other, other, SIZE));
  OK(olMemcpy(queue, received, host, homeward, device, SIZE));
  OK(olSyncQueue(queue));
  CHECK(std::memcmp(received, sent, SIZE) == 0);

  OK(olMemFree(on_other));
  OK(olMemFree(outward));
}

CASE(copies_reach_every_device_of_any_vendor_in_the_order_of_one_queue) {
  Queue queue;
  for (ol_platform_backend_t other_backend :
       {OL_PLATFORM_BACKEND_CUDA, OL_PLATFORM_BACKEND_AMDGPU, OL_PLATFORM_BACKEND_HOST}) {
    for (ol_device_handle_t other : devices_of(other_backend)) {
      check_round_trip(queue, other);
    }
  }
}

CASE(a_copy_may_reach_the_end_of_an_allocation_but_not_pass_it) {
  constexpr size_t SIZE = 100;
  Queue queue;
  for (ol_alloc_type_t type : {OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_MANAGED}) {
    for (ol_queue_handle_t chosen : {ol_queue_handle_t(queue), ol_queue_handle_t(NO_QUEUE)}) {
      char *block = allocate<char>(SIZE, type);
      std::vector<char> sent = make_pattern(SIZE);
      std::vector<char> received(SIZE, UNTOUCHED);
      OK(olMemcpy(chosen, block, device, sent.data(), host, SIZE));
      FAILS(INVALID_SIZE, olMemcpy(chosen, block + 1, device, sent.data(), host, SIZE));
      FAILS(INVALID_SIZE, olMemcpy(chosen, received.data(), host, block + 1, device, SIZE));
      OK(olSyncQueue(queue));
      CHECK(download(block, SIZE) == sent);
      CHECK(received == std::vector<char>(SIZE, UNTOUCHED));
      OK(olMemFree(block));
    }
  }
}

CASE_IF(is_gpu, a_gpu_queue_refuses_a_copy_within_the_host) {
  Queue queue;
  const char from = 'a';
  char to;
  FAILS(INVALID_ARGUMENT, olMemcpy(queue, &to, host, &from, host, sizeof to));
}
