// A CUDA program that succeeds only if its kernel runs, and gives the right result.
#include <cstdio>

constexpr int COUNT = 64;

// Ballast, so that dropping a target frees whole pages.
__device__ int table[4096] = {0, 1};

extern "C" __global__ void mirror(int *values) {
  __shared__ int tile[COUNT];
  tile[threadIdx.x] = values[threadIdx.x] * table[1];
  __syncthreads();
  values[threadIdx.x] = tile[COUNT - 1 - threadIdx.x];
}

static bool is_success(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA gave error %d\n", status);
  }
  return status == cudaSuccess;
}

int main() {
  int *values;
  if (!is_success(cudaMallocManaged(&values, COUNT * sizeof(int)))) {
    return 1;
  }
  for (int index = 0; index < COUNT; index++) {
    values[index] = index;
  }

  mirror<<<1, COUNT>>>(values);
  if (!is_success(cudaGetLastError()) || !is_success(cudaDeviceSynchronize())) {
    return 1;
  }
  for (int index = 0; index < COUNT; index++) {
    if (values[index] != COUNT - 1 - index) {
      std::fprintf(stderr, "value %d is %d\n", index, values[index]);
      return 1;
    }
  }
}
