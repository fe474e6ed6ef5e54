// Which bytes a device takes for a program.
#pragma once

#include <sys/utsname.h>

#include "../../bundles.h"
#include "common.h"

static bool is_valid_image(const std::string &bytes) {
  bool valid;
  OK(olIsValidBinary(device, bytes.data(), bytes.size(), &valid));
  return valid;
}

static ol_result_t try_to_load(const std::string &bytes) {
  ol_program_handle_t program;
  return olCreateProgram(device, bytes.data(), bytes.size(), &program);
}

// A bundle for a processor that no device under test has.
static std::string foreign_bundle() {
  return plain_bundle({{"hip-amdgcn-amd-amdhsa--gfx600", "old code"}});
}

// An image whose header promises more than is there.
static std::string cut_image() {
  if (backend != OL_PLATFORM_BACKEND_CUDA) {
    return image.substr(0, image.size() / 2);
  }
  // PTX is text and states no length, so this is a fatbin's header with nothing after it.
  constexpr uint32_t MAGIC = 0xba55ed50;
  constexpr uint16_t VERSION = 1;
  constexpr uint16_t HEADER_SIZE = 16;
  constexpr uint64_t CONTENT_SIZE = 64;
  return le32(MAGIC) + le16(VERSION) + le16(HEADER_SIZE) + le64(CONTENT_SIZE);
}

// The ID under which a bundle would hold the suite's image.
static std::string entry_id_of_image() {
  if (backend == OL_PLATFORM_BACKEND_CUDA) {
    return "openmp-nvptx64-nvidia-cuda--sm_70";
  }
  utsname system;
  CHECK(uname(&system) == 0);
  return "openmp-" + std::string(system.machine) + "-unknown-linux-gnu-";
}

CASE(the_suites_image_is_valid) { CHECK(is_valid_image(image)); }

CASE(an_empty_cut_or_foreign_image_is_refused) {
  const std::string bad_images[] = {"", "text", cut_image(), foreign_bundle()};
  for (const std::string &bytes : bad_images) {
    CHECK(!is_valid_image(bytes));
    FAILS(INVALID_BINARY, try_to_load(bytes));
  }
}

CASE(refusing_a_bundle_says_what_it_holds) {
  ol_result_t refusal = try_to_load(foreign_bundle());
  FAILS(INVALID_BINARY, refusal);
  CHECK(contains(refusal->Details, "gfx600"));
}

// AMD's image is a bundle already, and so cannot be put in one.
CASE_IF(is_not_amd, an_image_is_found_in_a_later_bundle) {
  std::string own_bundle = plain_bundle({{entry_id_of_image(), image}});
  ol_program_handle_t program = load_program(foreign_bundle() + own_bundle);
  OK(olDestroyProgram(program));
}
