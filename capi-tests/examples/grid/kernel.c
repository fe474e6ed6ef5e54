// A grid kernel for the host device. Build it with: cc -O2 -shared -fPIC kernel.c -o kernel.so
#include <offloadkit_kernel.h>

// How many steps the Collatz sequence takes from `start` to 1.
static uint32_t count_steps(uint64_t start) {
  uint32_t count = 0;
  uint64_t number = start;
  while (number != 1) {
    count++;
    number = number % 2 ? 3 * number + 1 : number / 2;
  }
  return count;
}

// Stores the count for item + 1 in steps[item]. It is called once for each work-group, and loops
// over that group's items itself.
OLK_GRID_KERNEL(collatz, group, arguments) {
  uint32_t *steps = *(uint32_t *const *)arguments;
  uint64_t first = (uint64_t)group->group_id[0] * group->group_size[0];
  for (uint64_t item = first; item < first + group->group_size[0]; item++)
    steps[item] = count_steps(item + 1);
}
