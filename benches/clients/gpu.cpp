// Launch latency and copy bandwidth through the ol* API, beside direct calls to the driver: gpu
// cuda|amdgpu IMAGE The driver's functions are declared here, so that this builds without a
// vendor's toolkit.
#include <dlfcn.h>
#include <offloadkit.h>

#include <algorithm>

#include "../../capi-tests/ol/client.h"
#include "measure.h"

static bool is_cuda;

template <typename... Arguments> auto driver(const char *cuda, const char *hip) {
  static void *library = is_cuda ? dlopen("libcuda.so.1", RTLD_NOW) : dlopen("libamdhip64.so.7", RTLD_NOW) ?: dlopen("libamdhip64.so.6", RTLD_NOW);
  auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, is_cuda ? cuda : hip));
  CHECK(library && function);
  return [function](Arguments... arguments) { CHECK(function(arguments...) == 0); };
}

template <typename Ours, typename Direct>
void compare(const char *job, int count, Ours ours, Direct direct) {
  double best_ours = 1e9, best_direct = 1e9;
  for (int round = 0; round < 9; round++) {
    best_ours = std::min(best_ours, seconds_each(count, ours));
    best_direct = std::min(best_direct, seconds_each(count, direct));
  }
  std::printf("| %s | %.2f us | %.2f us | %+.1f%% |\n", job, best_ours * 1e6, best_direct * 1e6,
              (best_ours / best_direct - 1) * 100);
}

// The code object for the device, since both sides are to load the same bytes.
static std::string code_for(ol_device_handle_t gpu, const char *bundle) {
  char name[256];
  olk_binary_t binary;
  size_t index, size;
  OK(olGetDeviceInfo(gpu, OL_DEVICE_INFO_NAME, sizeof name, name));
  CHECK(!olk_open_path(bundle, &binary) && !olk_select_entry(binary, OLK_ANY_BUNDLE, name, &index));
  CHECK(!olk_read_entry(binary, index, nullptr, &size));
  std::string code(size, 0);
  CHECK(!olk_read_entry(binary, index, code.data(), &size) && !olk_close(binary));
  return code;
}

int main(int, char **argv) {
  is_cuda = argv[1] == std::string("cuda");
  const size_t size = 64 << 20;
  ol_queue_handle_t queue;
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  void *pinned, *remote, *stream, *module, *function;
  OK(olInit());
  auto gpu = devices_of(is_cuda ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_AMDGPU).at(0),
       host = devices_of(OL_PLATFORM_BACKEND_HOST).at(0);
  std::string image = is_cuda ? read_file(argv[2]) : code_for(gpu, argv[2]);
  OK(olCreateQueue(gpu, &queue));
  OK(olCreateProgram(gpu, image.data(), image.size(), &program));
  OK(olGetSymbol(program, "bump", OL_SYMBOL_KIND_KERNEL, &kernel));
  OK(olMemAlloc(gpu, OL_ALLOC_TYPE_HOST, size, &pinned));
  OK(olMemAlloc(gpu, OL_ALLOC_TYPE_DEVICE, size, &remote));

  // The calls above have made the device current.
  using U = unsigned;
  driver<void **, U>("cuStreamCreate", "hipStreamCreateWithFlags")(&stream, 1);
  driver<void **, const char *>("cuModuleLoadData", "hipModuleLoadData")(&module, image.c_str());
  driver<void **, void *, const char *>("cuModuleGetFunction",
                                        "hipModuleGetFunction")(&function, module, "bump");
  auto launch = driver<void *, U, U, U, U, U, U, U, void *, void **, void **>(
      "cuLaunchKernel", "hipModuleLaunchKernel");
  auto wait = driver<void *>("cuStreamSynchronize", "hipStreamSynchronize");
  auto upload =
      driver<void *, void *, size_t, void *>("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync");
  auto download =
      driver<void *, void *, size_t, void *>("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync");

  auto one = line_of(1, 1);
  std::printf("| Job | OffloadKit | Driver | Overhead |\n| --- | --- | --- | --- |\n");
  for (int batch : {1, 100})
    compare(
        batch == 1 ? "Launch and wait" : "100 launches and a wait", 2000 / batch,
        [&] {
          for (int n = 0; n < batch; n++)
            OK(olLaunchKernel(queue, gpu, kernel, nullptr, 0, &one));
          OK(olSyncQueue(queue));
        },
        [&] {
          for (int n = 0; n < batch; n++)
            launch(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
          wait(stream);
        });
  compare(
      "64 MiB to the device", 4,
      [&] {
        OK(olMemcpy(queue, remote, gpu, pinned, host, size));
        OK(olSyncQueue(queue));
      },
      [&] { upload(remote, pinned, size, stream), wait(stream); });
  compare(
      "64 MiB from the device", 4,
      [&] {
        OK(olMemcpy(queue, pinned, host, remote, gpu, size));
        OK(olSyncQueue(queue));
      },
      [&] { download(pinned, remote, size, stream), wait(stream); });
  OK(olShutDown());
}
