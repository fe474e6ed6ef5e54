// Launches the kernel of kernels.hip and then, if there is any argument, that of guarded.hip.
#include "client.h"

extern "C" const void *guarded_handle();

int main(int argc, char **) {
  float *value;
  HIP(hipMalloc(&value, sizeof(float)));
  launch_probe(value);
  if (argc > 1) {
    void *arguments[] = {&value};
    HIP(hipLaunchKernel(guarded_handle(), dim3(1), dim3(1), arguments, 0, nullptr));
    HIP(hipDeviceSynchronize());
  }
}
