// A host image whose kernels touch no argument, so that any launch is a valid one.
#include <offloadkit_kernel.h>

int global;

void plain(void) {}

OLK_GRID_KERNEL(grid, group, arguments) {
  (void)group;
  (void)arguments;
}
