// Plans and runs transforms with rocFFT, which compiles their kernels with hipRTC: fft LENGTH...
#include <hip/hip_runtime_api.h>

#include "../check.h"

// Only the library is unpacked, without its header. Each gives 0 for success.
extern "C" {
int rocfft_setup();
int rocfft_plan_create(void **plan, int placement, int kind, int precision, size_t dimensions,
                       const size_t *lengths, size_t batch, void *description);
int rocfft_execute(void *plan, void **inputs, void **outputs, void *settings);
}

constexpr int IN_PLACE = 0;
constexpr int COMPLEX_FORWARD = 0;
constexpr int SINGLE_PRECISION = 0;
constexpr size_t BUFFER_SIZE = 64 << 20;

int main(int argc, char **argv) {
  void *buffer;
  CHECK(hipMalloc(&buffer, BUFFER_SIZE) == hipSuccess);
  CHECK(rocfft_setup() == 0);
  for (int index = 1; index < argc; index++) {
    size_t length = std::stoul(argv[index]);
    void *plan;
    CHECK(rocfft_plan_create(&plan, IN_PLACE, COMPLEX_FORWARD, SINGLE_PRECISION, 1, &length, 1,
                             nullptr) == 0);
    CHECK(rocfft_execute(plan, &buffer, nullptr, nullptr) == 0);
    CHECK(hipDeviceSynchronize() == hipSuccess);
  }
}
