// The device suite's kernels for the host. fixtures/sources/gpu_kernels.c has the first four for
// GPUs.
#include <offloadkit_kernel.h>

int counter = 41;
int constructed = 0;
int *on_destruction;

__attribute__((constructor)) static void construct(void) { constructed = 1; }
__attribute__((destructor)) static void destruct(void) {
  if (on_destruction)
    *on_destruction = 1;
}

OLK_GRID_KERNEL(axpy, group, arguments) {
  const struct {
    float *y;
    const float *x;
    int count;
    float a;
  } *given = arguments;
  int first = group->group_id[0] * group->group_size[0];
  for (int i = first; i < first + (int)group->group_size[0] && i < given->count; i++)
    given->y[i] += given->a * given->x[i];
}

void store(int *to, short value) { *to = value; }

void bump(void) { counter++; }

OLK_GRID_KERNEL(mirror, group, arguments) {
  int *out = *(int *const *)arguments, *tile = group->shared_memory, count = group->group_size[0];
  for (int item = 0; item < count; item++)
    tile[item] = item;
  for (int item = 0; item < count; item++)
    out[item] = tile[count - 1 - item];
}

OLK_GRID_KERNEL(visit, group, arguments) {
  const uint32_t *id = group->group_id, *count = group->num_groups;
  (*(int *const *)arguments)[(id[2] * count[1] + id[1]) * count[0] + id[0]]++;
}

#define FIVE(p) long p##1, long p##2, long p##3, long p##4, long p##5
void many(long *out, FIVE(a), FIVE(b), FIVE(c), FIVE(d)) {
  long all[] = {a1, a2, a3, a4, a5, b1, b2, b3, b4, b5, c1, c2, c3, c4, c5, d1, d2, d3, d4, d5};
  for (int index = 0; index < 20; index++)
    out[index] = all[index];
}
