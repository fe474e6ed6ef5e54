// The device suite's kernels for the host. fixtures/sources/gpu_kernels.c has the first four for
// GPUs.
#include <offloadkit_kernel.h>
#include <sched.h>

int counter = 41;
int constructed = 0;
// The suite points this at a flag of its own, which outlives the program.
int *on_destruction;

__attribute__((constructor)) static void construct(void) { constructed = 1; }

__attribute__((destructor)) static void destruct(void) {
  if (on_destruction) {
    *on_destruction = 1;
  }
}

struct axpy_arguments {
  float *y;
  const float *x;
  int count;
  float a;
};

// Adds `a * x` to `y`.
OLK_GRID_KERNEL(axpy, group, arguments) {
  const struct axpy_arguments *given = arguments;
  int first = group->group_id[0] * group->group_size[0];
  int end = first + group->group_size[0];
  for (int index = first; index < end && index < given->count; index++) {
    given->y[index] += given->a * given->x[index];
  }
}

void store(int *to, short value) { *to = value; }

void bump(void) { counter++; }

// Writes the items' numbers in reverse, by way of shared memory.
OLK_GRID_KERNEL(mirror, group, arguments) {
  int *out = *(int *const *)arguments;
  int *tile = group->shared_memory;
  int count = group->group_size[0];
  for (int item = 0; item < count; item++) {
    tile[item] = item;
  }
  for (int item = 0; item < count; item++) {
    out[item] = tile[count - 1 - item];
  }
}

// Counts the calls for each group of a grid with three dimensions.
OLK_GRID_KERNEL(visit, group, arguments) {
  int *visits = *(int *const *)arguments;
  const uint32_t *id = group->group_id;
  const uint32_t *count = group->num_groups;
  uint32_t row = id[2] * count[1] + id[1];
  visits[row * count[0] + id[0]]++;
}

// Copies its twenty other arguments to `out`.
void many(long *out, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
          long k, long l, long m, long n, long o, long p, long q, long r, long s, long t) {
  const long words[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t};
  for (size_t index = 0; index < sizeof words / sizeof *words; index++) {
    out[index] = words[index];
  }
}

struct mixed_arguments {
  char small;
  double *sum;
  short medium;
  struct {
    float x, y, z;
  } point;
  char last;
};

// Adds up arguments that have padding between them.
OLK_GRID_KERNEL(mixed, group, arguments) {
  const struct mixed_arguments *given = arguments;
  *given->sum = given->small + given->medium + given->point.x + given->point.z + given->last;
}

// No group returns until all have arrived.
OLK_GRID_KERNEL(meet, group, arguments) {
  uint32_t *arrived = *(uint32_t *const *)arguments;
  __atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(arrived, __ATOMIC_SEQ_CST) < group->num_groups[0]) {
    sched_yield();
  }
}
