// A grid kernel for the host device. Build it with: cc -O2 -shared -fPIC kernel.c -o kernel.so
#include <offloadkit_kernel.h>

// Counts each number's steps in the Collatz sequence.
OLK_GRID_KERNEL(collatz, group, arguments) {
  uint32_t *steps = *(uint32_t *const *)arguments;
  uint64_t first = (uint64_t)group->group_id[0] * group->group_size[0];
  for (uint64_t item = first; item < first + group->group_size[0]; item++) {
    uint32_t count = 0;
    for (uint64_t n = item + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
      count++;
    steps[item] = count;
  }
}
