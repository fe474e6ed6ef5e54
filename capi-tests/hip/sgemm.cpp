// Has rocBLAS multiply matrices of two sizes on every GPU.
#include "sgemm.h"

int main() {
  int gpu_count;
  HIP(hipGetDeviceCount(&gpu_count));
  for (int gpu = 0; gpu < gpu_count; gpu++) {
    HIP(hipSetDevice(gpu));
    rocblas_handle handle;
    ROCBLAS(rocblas_create_handle(&handle));
    for (int order : {16, 512}) {
      multiply(handle, order);
      std::printf("gpu %d: multiplied at order %d\n", gpu, order);
    }
    ROCBLAS(rocblas_destroy_handle(handle));
  }
}
