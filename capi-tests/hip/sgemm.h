// One matrix product with rocBLAS. The tests have the library but not its
// headers, so its three functions are declared here.
#pragma once

#include "client.h"

extern "C" {
typedef struct _rocblas_handle *rocblas_handle;
enum rocblas_status { rocblas_status_success = 0 };
enum rocblas_operation { rocblas_operation_none = 111 };

rocblas_status rocblas_create_handle(rocblas_handle *handle);
rocblas_status rocblas_destroy_handle(rocblas_handle handle);
rocblas_status rocblas_sgemm(rocblas_handle handle, rocblas_operation on_a, rocblas_operation on_b,
                             int m, int n, int k, const float *alpha, const float *a, int a_stride,
                             const float *b, int b_stride, const float *beta, float *c,
                             int c_stride);
}

inline void require_success(rocblas_status status, const char *call) {
  if (status == rocblas_status_success)
    return;
  std::fprintf(stderr, "%s gave status %d\n", call, status);
  std::exit(1);
}

#define ROCBLAS(call) require_success(call, #call)

// Multiplies two square matrices on the current GPU, and waits for the product.
inline void multiply(rocblas_handle handle, int order) {
  size_t elements = size_t(order) * order;
  float *matrices;
  HIP(hipMalloc(&matrices, 3 * elements * sizeof(float)));
  const float *a = matrices;
  const float *b = matrices + elements;
  float *c = matrices + 2 * elements;

  const float alpha = 1;
  const float beta = 0;
  ROCBLAS(rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, order, order, order,
                        &alpha, a, order, b, order, &beta, c, order));
  HIP(hipDeviceSynchronize());
  HIP(hipFree(matrices));
}
