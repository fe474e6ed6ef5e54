// Being loaded and closed at run time, beside other libraries: loading BUNDLE LIBRARY...
// The libraries are loaded in the order given, each with its symbols global. One of them is
// OffloadKit.
#include <dlfcn.h>
#include <offload/OffloadAPI.h>
#include <offloadkit.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <vector>

#include "check.h"

#define FROM(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

extern "C" void *LLVMContextCreate();
extern "C" void LLVMContextDispose(void *);

// Leaves a decoder and an error text in the thread's storage, and a host function waiting for `go`.
static void use(void *ours, const char *bundle, std::shared_future<void> *go) {
  olk_binary_t binary;
  size_t index, size = 1 << 16;
  std::string code(size, 0);
  CHECK(FROM(ours, olk_open_path)(bundle, &binary) == OLK_SUCCESS);
  CHECK(FROM(ours, olk_select_entry)(binary, OLK_ANY_BUNDLE, "gfx600", &index) == OLK_NOT_FOUND);
  CHECK(FROM(ours, olk_select_entry)(binary, OLK_ANY_BUNDLE, "gfx1100", &index) == OLK_SUCCESS);
  CHECK(FROM(ours, olk_read_entry)(binary, index, code.data(), &size) == OLK_SUCCESS &&
        code.substr(1, 3) == "ELF");
  CHECK(FROM(ours, olk_close)(binary) == OLK_SUCCESS);

  ol_device_handle_t device;
  ol_queue_handle_t queue;
  auto keep = [](ol_device_handle_t device, void *last) {
    return *static_cast<ol_device_handle_t *>(last) = device, true;
  };
  CHECK(!FROM(ours, olInit)() && !FROM(ours, olIterateDevices)(keep, &device) &&
        !FROM(ours, olCreateQueue)(device, &queue));
  CHECK(!FROM(ours, olLaunchHostFunction)(
      queue, [](void *go) { static_cast<std::shared_future<void> *>(go)->wait(); }, go));
}

int main(int argc, char **argv) {
  void *ours = nullptr;
  const char *path = nullptr;
  for (int index = 2; index < argc; index++) {
    void *library = dlopen(argv[index], RTLD_NOW | RTLD_GLOBAL);
    CHECK(library);
    if (FROM(library, olk_version))
      ours = library, path = argv[index];
  }
  std::promise<void> closed, used;
  auto go = closed.get_future().share();
  std::thread thread([&] { use(ours, argv[1], &go), used.set_value(), go.wait(); });
  used.get_future().wait();
  CHECK(dlclose(ours) == 0);

  // A queue's thread, a thread's destructors and the fork handlers now all run the closed library's
  // code.
  closed.set_value();
  thread.join();
  int status;
  pid_t child = fork();
  if (child == 0)
    _exit(0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);

  ours = dlopen(path, RTLD_NOW);
  use(ours, argv[1], &go);
  CHECK(!FROM(ours, olShutDown)() && !FROM(ours, olShutDown)());
  if (auto create = FROM(RTLD_DEFAULT, LLVMContextCreate))
    FROM(RTLD_DEFAULT, LLVMContextDispose)(create()), std::puts("LLVM works");
  std::puts("OffloadKit works");
}
