// The ways of writing PTX that NVIDIA's driver takes, and the choice between several.
#pragma once

#include <sstream>

#include "../../bundles.h"
#include "common.h"

inline bool is_nvidia() { return backend == OL_PLATFORM_BACKEND_CUDA; }

// The suite's image, with its `.version` and `.target` lines replaced.
static std::string image_with_header(const std::string &header) {
  return header + image.substr(image.find(".address_size"));
}

static void check_that_it_runs(const std::string &bytes) {
  ol_program_handle_t program = load_program(bytes);
  OK(launch_without_arguments(NO_QUEUE, find_kernel(program, "bump")));
  CHECK(download_one(address_of<int>(program, "counter")) == INITIAL_COUNTER + 1);
  OK(olDestroyProgram(program));
}

CASE_IF(is_nvidia, ptx_may_be_one_line) {
  std::istringstream lines(image);
  std::string joined;
  for (std::string line; std::getline(lines, line);) {
    joined += line.substr(0, line.find("//")) + " ";
  }
  check_that_it_runs(joined);
}

CASE_IF(is_nvidia, ptx_may_name_a_virtual_target) {
  check_that_it_runs(image_with_header(".version 6.3\n.target compute_70\n"));
}

CASE_IF(is_nvidia, a_target_in_a_comment_does_not_count) {
  check_that_it_runs("/*\n.version 1.0\n.target sm_990\n*/" + image);
}

// Only an sm_90 GPU may take the first entry.
CASE_IF(is_nvidia, ptx_for_one_other_architecture_is_passed_over) {
  std::string specific = image_with_header(".version 8.0\n.target sm_90a\n");
  check_that_it_runs(plain_bundle({{"openmp-nvptx64-nvidia-cuda--sm_90a", specific},
                                   {"openmp-nvptx64-nvidia-cuda--sm_70", image}}));
  // A label may leave the suffix out.
  check_that_it_runs(plain_bundle({{"openmp-nvptx64-nvidia-cuda--sm_90", specific},
                                   {"openmp-nvptx64-nvidia-cuda--sm_70", image}}));
}
