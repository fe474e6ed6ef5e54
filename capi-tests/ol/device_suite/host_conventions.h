// How the host device calls its two kinds of kernel, and how it unloads them.
#pragma once

#include "common.h"

// There are more of them than fit in registers. The kernel `many` copies them to `out`.
CASE_IF(is_host, a_plain_kernel_gets_each_word_as_an_argument) {
  constexpr int WORD_COUNT = 20;
  struct ManyArguments {
    long *out;
    long words[WORD_COUNT];
  };
  long received[WORD_COUNT] = {};
  ManyArguments arguments = {received, {}};
  for (int index = 0; index < WORD_COUNT; index++) {
    arguments.words[index] = 3 * (index + 1);
  }

  ol_program_handle_t program = load_program();
  // A plain kernel knows nothing of the grid.
  ol_kernel_launch_size_args_t any_size = line_of(9, 9);
  launch(NO_QUEUE, find_kernel(program, "many"), arguments, any_size);
  CHECK(std::equal(received, received + WORD_COUNT, arguments.words));
  OK(olDestroyProgram(program));
}

CASE_IF(is_host, a_grid_kernel_is_called_once_for_each_group) {
  ol_kernel_launch_size_args_t size = {};
  size.Dimensions = 3;
  size.NumGroups = {7, 5, 3};
  size.GroupSize = {1, 1, 1};
  size_t group_count = size.NumGroups.x * size.NumGroups.y * size.NumGroups.z;

  ol_program_handle_t program = load_program();
  std::vector<int> visits(group_count, 0);
  launch(NO_QUEUE, find_kernel(program, "visit"), visits.data(), size);
  CHECK(visits == std::vector<int>(group_count, 1));
  OK(olDestroyProgram(program));
}

CASE_IF(is_host, destroying_a_program_runs_its_destructors) {
  ol_program_handle_t program = load_program();
  int destructed = 0;
  *address_of<int *>(program, "on_destruction") = &destructed;
  OK(olDestroyProgram(program));
  CHECK(destructed == 1);
}
