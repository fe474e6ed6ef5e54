// Forks at awkward moments: forks STALLING FIRST SECOND [--list | CASE...]
//
// STALLING is stalling.c as a library, which is also to be found as CUDA's driver and as the
// vendor's COMGR. FIRST and SECOND are numbered.c with the numbers 1 and 2.
#include <amd_comgr/amd_comgr.h>
#include <dlfcn.h>
#include <fcntl.h>

#include <atomic>
#include <thread>

#include "../cases.h"
#include "../ol/client.h"

// It only ends a process that has deadlocked.
constexpr unsigned TIME_LIMIT_SECONDS = 60;
constexpr int FIRST_FREE_DESCRIPTOR = 3;
constexpr int DESCRIPTOR_COUNT = 64;

static std::string stalling_path;
static std::string first_image;
static std::string second_image;

static std::atomic<bool> should_stall;
static std::atomic<bool> is_stalled;

extern "C" void stall() {
  is_stalled = true;
  while (should_stall) {
    std::this_thread::yield();
  }
}

// Runs `work` in a child, which must finish it.
template <typename Work> static void in_child(Work work) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(TIME_LIMIT_SECONDS);
    should_stall = false;
    work();
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

// Forks while another thread's `loading` is stalled in a constructor.
template <typename Loading, typename Work> static void fork_during(Loading loading, Work work) {
  // Each case needs a process that has loaded nothing yet.
  in_child([&] {
    is_stalled = false;
    should_stall = true;
    // A new thread, since a thread's first fork has the most to set up.
    std::thread forker([&] {
      while (!is_stalled) {
        std::this_thread::yield();
      }
      in_child(work);
    });
    std::thread loader(loading);
    forker.join();
    should_stall = false;
    loader.join();
  });
}

static ol_program_handle_t create_program(const std::string &image) {
  ol_program_handle_t program;
  OK(olCreateProgram(host_device(), image.data(), image.size(), &program));
  return program;
}

static int number_of(ol_program_handle_t program) {
  ol_symbol_handle_t kernel;
  OK(olGetSymbol(program, "get_number", OL_SYMBOL_KIND_KERNEL, &kernel));
  int number = 0;
  int *argument = &number;
  ol_kernel_launch_size_args_t size = line_of(1, 1);
  OK(olLaunchKernel(nullptr, host_device(), kernel, &argument, sizeof argument, &size));
  return number;
}

static void run_second_program() {
  OK(olInit());
  ol_program_handle_t program = create_program(second_image);
  CHECK(number_of(program) == 2);
  OK(olDestroyProgram(program));
  OK(olShutDown());
}

// The stalling library has none of COMGR's functions, so this fails once that has been loaded.
static void ask_for_the_vendors_library() {
  auto read = [](uint64_t, char *, uint64_t, void *) { return uint64_t(0); };
  auto print_text = [](const char *, void *) {};
  auto print_address = [](uint64_t, void *) {};
  amd_comgr_disassembly_info_t info;
  CHECK(amd_comgr_create_disassembly_info("amdgcn-amd-amdhsa--gfx90a", read, print_text,
                                          print_address, &info) == AMD_COMGR_STATUS_ERROR);
}

static void close_descriptors() {
  for (int descriptor = FIRST_FREE_DESCRIPTOR; descriptor < DESCRIPTOR_COUNT; descriptor++) {
    close(descriptor);
  }
}

CASE(a_fork_does_not_wait_for_the_programs_own_dlopen) {
  fork_during([] { CHECK(dlopen(stalling_path.c_str(), RTLD_NOW)); }, [] {});
}

CASE(a_child_can_start_while_its_parent_is_loading_a_driver) {
  fork_during([] { OK(olInit()); }, run_second_program);
}

CASE(a_child_gets_an_answer_while_its_parent_is_loading_the_vendors_library) {
  fork_during(ask_for_the_vendors_library, ask_for_the_vendors_library);
}

CASE(a_child_can_run_a_program_while_its_parent_is_in_a_programs_constructor) {
  in_child([] {
    OK(olInit());
    fork_during([] { create_program(read_file(stalling_path)); }, run_second_program);
  });
}

CASE(children_can_run_programs_while_their_parent_creates_and_destroys_them) {
  constexpr int CHILD_COUNT = 300;
  in_child([] {
    OK(olInit());
    std::atomic<bool> should_stop = false;
    std::thread churner([&] {
      while (!should_stop) {
        OK(olDestroyProgram(create_program(first_image)));
      }
    });
    for (int count = 0; count < CHILD_COUNT; count++) {
      in_child(run_second_program);
    }
    should_stop = true;
    churner.join();
  });
}

CASE(a_daemon_gets_its_own_program_and_keeps_its_own_descriptors) {
  in_child([] {
    close_descriptors();
    OK(olInit());
    ol_program_handle_t parents = create_program(first_image);
    in_child([&] {
      close_descriptors();
      run_second_program();
      CHECK(number_of(parents) == 1);
      int own = open("/dev/null", O_RDONLY);
      OK(olDestroyProgram(parents));
      CHECK(fcntl(own, F_GETFD) >= 0);
    });
  });
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "STALLING FIRST SECOND");
  stalling_path = command_line.take_operand();
  first_image = read_file(command_line.take_operand());
  second_image = read_file(command_line.take_operand());
  return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
}
