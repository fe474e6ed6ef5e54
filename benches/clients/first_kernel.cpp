// What a HIP program costs from its start until its first kernel has finished.
#include "../../capi-tests/hip/client.h"
#include "measure.h"

int main() {
  float *values;
  HIP(hipMalloc(&values, sizeof(float)));
  launch_probe(values);
  report_thread_time();
  report_peak_memory();
}
