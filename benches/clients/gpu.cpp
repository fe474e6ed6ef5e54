// Launch latency and copy bandwidth through the ol* API, beside direct calls to the driver.
//
//   gpu cuda|amdgpu IMAGE
//
// The driver's functions are declared here, so that this builds without a vendor's toolkit.
#include <dlfcn.h>
#include <offloadkit.h>

#include <algorithm>
#include <limits>

#include "../../capi-tests/ol/client.h"
#include "measure.h"

constexpr int ROUNDS = 9;
constexpr int LAUNCHES_PER_ROUND = 2000;
constexpr int COPIES_PER_ROUND = 4;
constexpr size_t COPY_SIZE = 64 << 20;
// A kernel of the image that takes no arguments.
constexpr const char *KERNEL_NAME = "bump";
// CU_STREAM_NON_BLOCKING and hipStreamNonBlocking.
constexpr unsigned STREAM_NON_BLOCKING = 1;

static bool is_cuda;

// What the jobs use through the ol* API. The two buffers serve the driver's side too.
struct Ours {
  ol_device_handle_t gpu;
  ol_device_handle_t host;
  ol_queue_handle_t queue;
  ol_symbol_handle_t kernel;
  void *host_buffer;
  void *gpu_buffer;
};

// What they use through the driver.
struct Direct {
  void *stream;
  void *kernel;
};

static void *open_driver() {
  if (is_cuda)
    return dlopen("libcuda.so.1", RTLD_NOW);
  if (void *hip_7 = dlopen("libamdhip64.so.7", RTLD_NOW))
    return hip_7;
  return dlopen("libamdhip64.so.6", RTLD_NOW);
}

// One of the driver's functions, which aborts if it fails. CUDA and HIP differ only in its name.
template <typename... Arguments> static auto driver(const char *cuda_name, const char *hip_name) {
  void *library = open_driver();
  CHECK(library);
  void *symbol = dlsym(library, is_cuda ? cuda_name : hip_name);
  CHECK(symbol);
  auto function = reinterpret_cast<int (*)(Arguments...)>(symbol);
  return [function](Arguments... arguments) { CHECK(function(arguments...) == 0); };
}

static auto driver_wait() { return driver<void *>("cuStreamSynchronize", "hipStreamSynchronize"); }

// The code object for the device, since both sides are to load the same bytes.
static std::string code_for(ol_device_handle_t gpu, const char *bundle) {
  char target[256];
  OK(olGetDeviceInfo(gpu, OL_DEVICE_INFO_NAME, sizeof target, target));

  olk_binary_t binary;
  CHECK(olk_open_path(bundle, &binary) == OLK_SUCCESS);
  size_t index;
  CHECK(olk_select_entry(binary, OLK_ANY_BUNDLE, target, &index) == OLK_SUCCESS);
  size_t size;
  CHECK(olk_read_entry(binary, index, nullptr, &size) == OLK_SUCCESS);
  std::string code(size, '\0');
  CHECK(olk_read_entry(binary, index, code.data(), &size) == OLK_SUCCESS);
  CHECK(olk_close(binary) == OLK_SUCCESS);
  return code;
}

static Ours prepare_ours(ol_device_handle_t gpu, const std::string &image) {
  Ours ours;
  ours.gpu = gpu;
  ours.host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  OK(olCreateQueue(gpu, &ours.queue));
  ol_program_handle_t program;
  OK(olCreateProgram(gpu, image.data(), image.size(), &program));
  OK(olGetSymbol(program, KERNEL_NAME, OL_SYMBOL_KIND_KERNEL, &ours.kernel));
  OK(olMemAlloc(gpu, OL_ALLOC_TYPE_HOST, COPY_SIZE, &ours.host_buffer));
  OK(olMemAlloc(gpu, OL_ALLOC_TYPE_DEVICE, COPY_SIZE, &ours.gpu_buffer));
  return ours;
}

// This must follow `prepare_ours`, which makes the device current.
static Direct prepare_direct(const std::string &image) {
  auto create_stream = driver<void **, unsigned>("cuStreamCreate", "hipStreamCreateWithFlags");
  auto load_module = driver<void **, const char *>("cuModuleLoadData", "hipModuleLoadData");
  auto find_kernel =
      driver<void **, void *, const char *>("cuModuleGetFunction", "hipModuleGetFunction");

  Direct direct;
  create_stream(&direct.stream, STREAM_NON_BLOCKING);
  void *module;
  load_module(&module, image.c_str());
  find_kernel(&direct.kernel, module, KERNEL_NAME);
  return direct;
}

// Prints a row with the best round of each side. A round does the job `count` times.
template <typename OurJob, typename DirectJob>
static void compare(const char *name, int count, OurJob our_job, DirectJob direct_job) {
  double ours = std::numeric_limits<double>::infinity();
  double direct = ours;
  for (int round = 0; round < ROUNDS; round++) {
    ours = std::min(ours, seconds_each(count, our_job));
    direct = std::min(direct, seconds_each(count, direct_job));
  }
  double overhead_percent = (ours / direct - 1) * 100;
  std::printf("| %s | %.2f us | %.2f us | %+.1f%% |\n", name, ours * 1e6, direct * 1e6,
              overhead_percent);
}

// Launches one work-item `batch` times, and then waits.
static void compare_launches(const char *name, int batch, const Ours &ours, const Direct &direct) {
  ol_kernel_launch_size_args_t one_item = line_of(1, 1);
  auto our_job = [&] {
    for (int index = 0; index < batch; index++)
      OK(olLaunchKernel(ours.queue, ours.gpu, ours.kernel, nullptr, 0, &one_item));
    OK(olSyncQueue(ours.queue));
  };

  // The kernel; the grid's and the group's three sizes; shared memory; the stream; the arguments.
  auto launch = driver<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                       void *, void **, void **>("cuLaunchKernel", "hipModuleLaunchKernel");
  auto wait = driver_wait();
  auto direct_job = [&] {
    for (int index = 0; index < batch; index++)
      launch(direct.kernel, 1, 1, 1, 1, 1, 1, 0, direct.stream, nullptr, nullptr);
    wait(direct.stream);
  };
  compare(name, LAUNCHES_PER_ROUND / batch, our_job, direct_job);
}

static void compare_uploads(const Ours &ours, const Direct &direct) {
  auto our_job = [&] {
    OK(olMemcpy(ours.queue, ours.gpu_buffer, ours.gpu, ours.host_buffer, ours.host, COPY_SIZE));
    OK(olSyncQueue(ours.queue));
  };

  auto copy = driver<void *, void *, size_t, void *>("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync");
  auto wait = driver_wait();
  auto direct_job = [&] {
    copy(ours.gpu_buffer, ours.host_buffer, COPY_SIZE, direct.stream);
    wait(direct.stream);
  };
  compare("64 MiB to the device", COPIES_PER_ROUND, our_job, direct_job);
}

static void compare_downloads(const Ours &ours, const Direct &direct) {
  auto our_job = [&] {
    OK(olMemcpy(ours.queue, ours.host_buffer, ours.host, ours.gpu_buffer, ours.gpu, COPY_SIZE));
    OK(olSyncQueue(ours.queue));
  };

  auto copy = driver<void *, void *, size_t, void *>("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync");
  auto wait = driver_wait();
  auto direct_job = [&] {
    copy(ours.host_buffer, ours.gpu_buffer, COPY_SIZE, direct.stream);
    wait(direct.stream);
  };
  compare("64 MiB from the device", COPIES_PER_ROUND, our_job, direct_job);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  is_cuda = argv[1] == std::string("cuda");
  const char *image_path = argv[2];

  OK(olInit());
  ol_platform_backend_t backend = is_cuda ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_AMDGPU;
  ol_device_handle_t gpu = devices_of(backend).at(0);
  std::string image = is_cuda ? read_file(image_path) : code_for(gpu, image_path);
  Ours ours = prepare_ours(gpu, image);
  Direct direct = prepare_direct(image);

  std::printf("| Job | OffloadKit | Driver | Overhead |\n");
  std::printf("| --- | --- | --- | --- |\n");
  compare_launches("Launch and wait", 1, ours, direct);
  compare_launches("100 launches and a wait", 100, ours, direct);
  compare_uploads(ours, direct);
  compare_downloads(ours, direct);
  OK(olShutDown());
}
