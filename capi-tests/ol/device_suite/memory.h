// Allocating memory, and registering the host's own memory with a device.
#pragma once

#include "common.h"

constexpr size_t PAGE = 4096;
constexpr size_t SMALL_RANGE = 8;
constexpr size_t ODD_SIZE = 1001;
constexpr ol_alloc_type_t ALLOCATION_TYPES[] = {OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_DEVICE,
                                                OL_ALLOC_TYPE_MANAGED};

// Four pages of ordinary memory. Most cases register the second, so that there is room around it.
alignas(PAGE) static char pages[4 * PAGE];
static char *const first_page = pages;
static char *const second_page = pages + PAGE;
static char *const third_page = pages + 2 * PAGE;

static ol_result_t try_to_register(void *start, size_t size) {
  void *pinned;
  return olMemRegister(device, start, size, PIN, &pinned);
}

// Gives the address at which the device sees the range.
static char *register_range(void *start, size_t size, ol_device_handle_t owner = device) {
  void *pinned;
  OK(olMemRegister(owner, start, size, PIN, &pinned));
  return static_cast<char *>(pinned);
}

CASE(an_allocation_is_aligned_and_known_up_to_its_last_byte) {
  constexpr size_t LEAST_ALIGNMENT = 16;
  for (ol_alloc_type_t type : ALLOCATION_TYPES) {
    char *block = allocate<char>(ODD_SIZE, type);
    char *end = block + ODD_SIZE;
    CHECK(uintptr_t(block) % LEAST_ALIGNMENT == 0);
    CHECK(info<char *>(olGetMemInfo, end - 1, OL_MEM_INFO_BASE) == block);
    CHECK(info<size_t>(olGetMemInfo, block, OL_MEM_INFO_SIZE) == ODD_SIZE);
    CHECK(info<ol_alloc_type_t>(olGetMemInfo, block, OL_MEM_INFO_TYPE) == type);
    CHECK(info<ol_device_handle_t>(olGetMemInfo, block, OL_MEM_INFO_DEVICE) == device);

    size_t size;
    FAILS(NOT_FOUND, olGetMemInfoSize(end, OL_MEM_INFO_SIZE, &size));
    OK(olMemFree(block));
  }
}

CASE(an_allocation_is_freed_once_and_by_its_start) {
  for (ol_alloc_type_t type : ALLOCATION_TYPES) {
    char *block = allocate<char>(ODD_SIZE, type);
    FAILS(INVALID_ARGUMENT, olMemFree(block + 1));
    OK(olMemFree(block));
    FAILS(INVALID_ARGUMENT, olMemFree(block));
  }
}

CASE(an_impossible_allocation_is_refused) {
  constexpr size_t WHOLE_ADDRESS_SPACE = size_t(1) << 47;
  void *block;
  FAILS(OUT_OF_RESOURCES, olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, WHOLE_ADDRESS_SPACE, &block));
  FAILS(INVALID_ENUMERATION, olMemAlloc(device, OL_ALLOC_TYPE_LAST, 1, &block));
}

CASE(a_range_inside_a_registered_one_shares_its_registration) {
  constexpr size_t OFFSET = 4;
  char *outer = register_range(second_page, PAGE);
  char *inner = register_range(second_page + OFFSET, SMALL_RANGE);
  CHECK(inner == outer + OFFSET);

  // It was registered twice, and any address in it counts once.
  OK(unregister(device, second_page));
  OK(unregister(device, second_page + PAGE - 1));
  FAILS(INVALID_ARGUMENT, unregister(device, second_page));
}

CASE(registered_ranges_may_touch_but_not_overlap) {
  register_range(second_page, PAGE);
  FAILS(INVALID_ARGUMENT, try_to_register(first_page, PAGE + 1));
  FAILS(INVALID_ARGUMENT, try_to_register(third_page - SMALL_RANGE, PAGE));
  FAILS(INVALID_ARGUMENT, unregister(device, first_page));

  OK(try_to_register(third_page, PAGE));
  OK(unregister(device, third_page));
  OK(unregister(device, second_page));
}

// A driver pins memory for all its devices at once, so the library has to keep them apart.
CASE(each_device_has_its_own_registrations) {
  ol_device_handle_t sibling = devices_of(backend).front();
  register_range(second_page, PAGE);
  register_range(second_page, PAGE, sibling);

  OK(unregister(device, second_page));
  OK(unregister(sibling, second_page));
  FAILS(INVALID_ARGUMENT, unregister(device, second_page));
}

// Such memory is pinned already, and a driver refuses to pin it again.
CASE(part_of_a_host_allocation_can_be_registered) {
  char *block = allocate<char>(ODD_SIZE, OL_ALLOC_TYPE_HOST);
  char *part = block + SMALL_RANGE;
  OK(try_to_register(part, SMALL_RANGE));
  OK(unregister(device, part));
  OK(olMemFree(block));
}
