// What a device says about itself. ../queries.cpp covers the sizes and the errors of these calls.
#pragma once

#include "common.h"

static bool may_be_zero(ol_device_info_t property) {
  switch (property) {
#ifdef OL_INIT_ARGS_INIT
  case OL_DEVICE_INFO_HALF_FP_SUPPORT:
  case OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT:
#endif
  case OL_DEVICE_INFO_HALF_FP_CONFIG:
  case OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF:
    return true;
  case OL_DEVICE_INFO_VENDOR_ID:
    return is_host();
  default:
    return false;
  }
}

CASE(every_property_has_a_value) {
  constexpr size_t ROOM_FOR_ANY_VALUE = 256;
  for (int number = OL_DEVICE_INFO_NAME; number < OL_DEVICE_INFO_LAST; number++) {
    auto property = ol_device_info_t(number);
    char value[ROOM_FOR_ANY_VALUE] = {};
    OK(olGetDeviceInfo(device, property, sizeof value, value));

    // Whatever the type, a value that is set has something in its first word.
    uint64_t first_word;
    std::memcpy(&first_word, value, sizeof first_word);
    CHECK(first_word != 0 || may_be_zero(property));
  }
}
