// Being loaded and closed at run time, beside other libraries: loading BUNDLE LIBRARY...
//
// The libraries are loaded in the order given, each with its symbols global. One of them is
// OffloadKit, which is then closed while it is still in use, and opened again.
#include <dlfcn.h>
#include <elf.h>
#include <offload/OffloadAPI.h>
#include <offloadkit.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "check.h"

// The function `name` of an open library, with the type of its declaration.
#define FROM(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

extern "C" void *LLVMContextCreate();
extern "C" void LLVMContextDispose(void *context);

struct Library {
  const char *path;
  void *handle;
};

// Opens every library, and gives the one that is OffloadKit.
static Library open_all(char **paths, int count) {
  Library ours = {};
  for (int index = 0; index < count; index++) {
    void *handle = dlopen(paths[index], RTLD_NOW | RTLD_GLOBAL);
    CHECK(handle);
    if (FROM(handle, olk_version)) {
      ours = {paths[index], handle};
    }
  }
  CHECK(ours.handle);
  return ours;
}

// Leaves an error text and a decoder in this thread's storage, whose destructors are the library's.
static void read_an_entry(void *ours, const char *bundle) {
  constexpr size_t ROOM_FOR_THE_ENTRY = 1 << 16;
  olk_binary_t binary;
  CHECK(FROM(ours, olk_open_path)(bundle, &binary) == OLK_SUCCESS);

  size_t index;
  CHECK(FROM(ours, olk_select_entry)(binary, OLK_ANY_BUNDLE, "gfx600", &index) == OLK_NOT_FOUND);
  CHECK(FROM(ours, olk_select_entry)(binary, OLK_ANY_BUNDLE, "gfx1100", &index) == OLK_SUCCESS);

  std::string code(ROOM_FOR_THE_ENTRY, '\0');
  size_t size = code.size();
  CHECK(FROM(ours, olk_read_entry)(binary, index, code.data(), &size) == OLK_SUCCESS);
  CHECK(code.substr(0, SELFMAG) == ELFMAG);
  CHECK(FROM(ours, olk_close)(binary) == OLK_SUCCESS);
}

// Starts the library, and leaves a queue's thread waiting for `signal` in a host function.
static void start_a_waiting_queue(void *ours, std::shared_future<void> *signal) {
  CHECK(FROM(ours, olInit)() == OL_SUCCESS);

  auto remember = [](ol_device_handle_t device, void *last) {
    *static_cast<ol_device_handle_t *>(last) = device;
    return true;
  };
  ol_device_handle_t device;
  CHECK(FROM(ours, olIterateDevices)(remember, &device) == OL_SUCCESS);

  ol_queue_handle_t queue;
  CHECK(FROM(ours, olCreateQueue)(device, &queue) == OL_SUCCESS);
  auto wait = [](void *signal) { static_cast<std::shared_future<void> *>(signal)->wait(); };
  CHECK(FROM(ours, olLaunchHostFunction)(queue, wait, signal) == OL_SUCCESS);
}

static void fork_and_wait() {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

static void use_llvm_if_loaded() {
  auto create = FROM(RTLD_DEFAULT, LLVMContextCreate);
  if (!create) {
    return;
  }
  void *context = create();
  FROM(RTLD_DEFAULT, LLVMContextDispose)(context);
  std::puts("LLVM works");
}

int main(int argc, char **argv) {
  CHECK(argc >= 3);
  const char *bundle = argv[1];
  Library ours = open_all(argv + 2, argc - 2);

  std::promise<void> using_library;
  std::promise<void> closing;
  std::shared_future<void> closed = closing.get_future().share();
  std::thread user([&] {
    read_an_entry(ours.handle, bundle);
    start_a_waiting_queue(ours.handle, &closed);
    using_library.set_value();
    closed.wait();
  });
  using_library.get_future().wait();
  CHECK(dlclose(ours.handle) == 0);

  // The queue's thread, the user's destructors and the fork handlers now all run code of the
  // closed library.
  closing.set_value();
  user.join();
  fork_and_wait();

  void *reopened = dlopen(ours.path, RTLD_NOW);
  CHECK(reopened);
  read_an_entry(reopened, bundle);
  start_a_waiting_queue(reopened, &closed);
  // The start from before the library was closed still counts.
  CHECK(FROM(reopened, olShutDown)() == OL_SUCCESS);
  CHECK(FROM(reopened, olShutDown)() == OL_SUCCESS);

  use_llvm_if_loaded();
  std::puts("OffloadKit works");
}
