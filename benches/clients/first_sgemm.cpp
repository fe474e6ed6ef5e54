// What a rocBLAS program costs from its start until its first matrix product has finished.
#include "../../capi-tests/hip/sgemm.h"
#include "measure.h"

constexpr int MATRIX_ORDER = 512;

int main() {
  rocblas_handle handle;
  ROCBLAS(rocblas_create_handle(&handle));
  multiply(handle, MATRIX_ORDER);
  report_thread_time();
  report_peak_memory();
}
