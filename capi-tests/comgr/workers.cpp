// What a program may do around the worker processes, with vendor_double.cpp as their compiler:
// workers [--list | CASE...]
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "../cases.h"
#include "client.h"

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Only a fault takes this long.
constexpr auto PATIENCE = 60s;
constexpr int MOST_DESCRIPTORS = 1024;

// Gives the double's answer, or else the status and the log.
static Text compile(const char *order) {
  Action action;
  OK(amd_comgr_action_info_set_logging(action.info, true));
  OK(amd_comgr_action_info_set_option_list(action.info, &order, 1));
  amd_comgr_status_t status = action.run(AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE);
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    return text(status) + " " + action.outputs(KIND(LOG)).at(0).content;
  }
  return action.outputs(KIND(EXECUTABLE)).at(0).content;
}

static pid_t worker() { return std::stoi(compile("name-process")); }

static void wait_until(std::function<bool()> is_so) {
  auto deadline = std::chrono::steady_clock::now() + PATIENCE;
  while (!is_so()) {
    CHECK(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(5ms);
  }
}

static Text file_of(pid_t process, const char *name) {
  std::stringstream content;
  content << std::ifstream("/proc/" + std::to_string(process) + "/" + name).rdbuf();
  return content.str();
}

static bool has_ended(pid_t process) {
  Text status = file_of(process, "status");
  return status.empty() || contains(status, "zombie");
}

// Starts a compile that never ends, and gives its worker.
static pid_t start_hanging() {
  fs::path folder = fs::temp_directory_path() / ("hang-" + std::to_string(getpid()));
  fs::remove_all(folder);
  fs::create_directory(folder);
  fs::current_path(folder);
  std::thread([] { compile("hang"); }).detach();
  wait_until([&] { return !fs::is_empty(folder); });
  Text name = fs::directory_iterator(folder)->path().filename();
  return std::stoi(name.substr(name.find('-') + 1));
}

// Runs `body` in a child, which must exit with 0.
static void in_child(std::function<void()> body) {
  pid_t child = fork();
  if (child == 0) {
    body();
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

static std::set<pid_t> workers_of_threads(int thread_count) {
  constexpr int COMPILES_EACH = 10;
  std::mutex lock;
  std::set<pid_t> workers;
  std::vector<std::thread> threads;
  for (int index = 0; index < thread_count; index++) {
    threads.emplace_back([&] {
      for (int count = 0; count < COMPILES_EACH; count++) {
        pid_t used = worker();
        std::lock_guard guard(lock);
        workers.insert(used);
      }
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  return workers;
}

CASE(a_plain_compile_works) { CHECK(compile("-O3") == "action 7"); }

CASE(one_caller_keeps_one_worker_and_never_loads_the_compiler) {
  pid_t first = worker();
  CHECK(first != getpid());
  CHECK(worker() == first);
  CHECK(contains(file_of(first, "maps"), "vendor.so"));
  CHECK(!contains(file_of(getpid(), "maps"), "vendor.so"));
}

CASE(callers_get_a_worker_each_up_to_the_limit) {
  setenv("OFFLOADKIT_WORKERS", "3", true);
  CHECK(workers_of_threads(8).size() == 3);
  unsetenv("OFFLOADKIT_WORKERS");
}

static void pin(pid_t thread, int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  CHECK(sched_setaffinity(thread, sizeof cores, &cores) == 0);
}

static int core_count_of(pid_t process) {
  cpu_set_t cores;
  CHECK(sched_getaffinity(process, sizeof cores, &cores) == 0);
  return CPU_COUNT(&cores);
}

CASE(one_core_means_one_worker) {
  in_child([] {
    // A sanitizer has a thread of its own.
    int core = sched_getcpu();
    for (const fs::directory_entry &thread : fs::directory_iterator("/proc/self/task")) {
      pin(std::stoi(thread.path().filename()), core);
    }
    CHECK(workers_of_threads(4).size() == 1);
  });
}

CASE(a_pinned_threads_worker_has_all_the_cores_of_the_process) {
  in_child([] {
    std::thread([] {
      pin(gettid(), sched_getcpu());
      CHECK(core_count_of(worker()) == core_count_of(getpid()));
    }).join();
  });
}

CASE(a_crash_costs_one_call_and_is_in_its_log) {
  Text failure = compile("crash");
  CHECK(contains(failure, "ERROR Error: the compiler's process crashed"));
  CHECK(contains(failure, "LLVM ERROR: made up"));
  CHECK(contains(compile("be-killed"), "was killed"));
  CHECK(worker() > 0);
}

CASE(crashes_do_not_disturb_other_threads) {
  std::atomic<bool> is_done = false;
  std::thread crasher([&] {
    while (!is_done) {
      CHECK(contains(compile("be-killed"), "was killed"));
    }
  });
  CHECK(!workers_of_threads(3).empty());
  is_done = true;
  crasher.join();
}

CASE(an_idle_worker_may_be_killed) {
  pid_t first = worker();
  kill(first, SIGKILL);
  wait_until([&] { return has_ended(first); });
  CHECK(worker() != first);
}

CASE(an_idle_worker_ends) {
  pid_t first = worker();
  wait_until([&] { return has_ended(first); });
  CHECK(worker() != first);
}

CASE(a_compile_sees_the_present_folder_and_environment) {
  unsetenv("PWD");
  fs::current_path("/usr");
  CHECK(compile("name-surroundings") == "/usr unset");
  fs::current_path("/etc");
  CHECK(compile("name-surroundings") == "/etc unset");
  setenv("SETTING", "new", true);
  CHECK(compile("name-surroundings") == "/etc new");
  unsetenv("SETTING");
  CHECK(compile("name-surroundings") == "/etc unset");
}

CASE(what_the_compiler_prints_goes_to_the_present_streams) {
  in_child([] {
    worker();
    int ends[2];
    CHECK(pipe(ends) == 0);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    compile("print");
    char printed[64] = "";
    CHECK(read(ends[0], printed, sizeof printed - 1) > 0);
    CHECK(Text(printed) == "to stdoutto stderr");
  });
}

CASE(a_worker_holds_none_of_the_programs_files_open) {
  in_child([] {
    int ends[2];
    CHECK(pipe(ends) == 0);
    dup2(ends[1], STDOUT_FILENO);
    worker();
    close(ends[1]);
    close(STDOUT_FILENO);
    pollfd reader = {ends[0], POLLIN, 0};
    CHECK(poll(&reader, 1, 0) == 1 && reader.revents == POLLHUP);
  });
}

CASE(closed_streams_stay_closed) {
  in_child([] {
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    compile("print");
    CHECK(worker() > 0);
    CHECK(open("/dev/null", O_RDONLY) == STDIN_FILENO);
    CHECK(open("/dev/null", O_RDONLY) == STDOUT_FILENO);
  });
}

CASE(the_program_may_put_its_own_files_in_place_of_ours) {
  in_child([] {
    worker();
    FILE *own = tmpfile();
    std::vector<int> replaced;
    for (int number = fileno(own) + 1; number < MOST_DESCRIPTORS; number++) {
      if (fcntl(number, F_GETFD) >= 0) {
        replaced.push_back(dup2(fileno(own), number));
      }
    }
    CHECK(!replaced.empty());
    CHECK(worker() > 0);
    for (int number : replaced) {
      CHECK(lseek(number, 0, SEEK_END) == 0);
    }
  });
}

static std::atomic<int> signal_count;
static void count_signal(int) { signal_count++; }

CASE(the_program_has_no_new_child) {
  in_child([] {
    signal(SIGCHLD, count_signal);
    compile("be-killed");
    worker();
    CHECK(wait(nullptr) == -1 && errno == ECHILD);
    CHECK(signal_count == 0);

    signal(SIGCHLD, SIG_IGN);
    CHECK(contains(compile("be-killed"), "was killed"));
    CHECK(worker() > 0);
  });
}

CASE(a_program_that_adopts_orphans_is_left_no_zombie) {
  in_child([] {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t adopted = worker();
    compile("be-killed");
    wait_until([&] { return file_of(adopted, "status").empty(); });
  });
}

CASE(signals_interrupt_no_compile) {
  in_child([] {
    setpgid(0, 0);
    struct sigaction without_restart = {};
    without_restart.sa_handler = count_signal;
    sigaction(SIGALRM, &without_restart, nullptr);
    sigaction(SIGINT, &without_restart, nullptr);
    itimerval often = {{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &often, nullptr);
    pid_t first = worker();
    kill(0, SIGINT);
    CHECK(worker() == first);
    CHECK(signal_count > 1);
  });
}

static int socket_count() {
  int count = 0;
  for (const fs::directory_entry &entry : fs::directory_iterator("/proc/self/fd")) {
    count += entry.is_socket() && std::stoi(entry.path().filename()) > STDERR_FILENO;
  }
  return count;
}

CASE(a_forked_child_has_workers_of_its_own) {
  in_child([] {
    setenv("OFFLOADKIT_WORKERS", "1", true);
    pid_t busy = start_hanging();
    in_child([&] {
      CHECK(socket_count() == 0);
      CHECK(worker() != busy);
    });
    CHECK(!has_ended(busy));
  });
}

CASE(a_busy_worker_ends_with_its_program_even_if_a_child_lives_on) {
  for (int signal : {0, SIGKILL}) {
    size_t *busy = cases::new_shared_counter();
    int lifeline[2];
    CHECK(pipe(lifeline) == 0);
    pid_t program = fork();
    if (program == 0) {
      close(lifeline[1]);
      *busy = start_hanging();
      char nothing;
      if (fork() == 0) {
        _exit(read(lifeline[0], &nothing, 1));
      }
      raise(signal);
      std::exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(program, nullptr, 0) == program);
    CHECK(*busy > 0);
    wait_until([&] { return has_ended(*busy); });
    close(lifeline[0]);
    close(lifeline[1]);
  }
}

CASE(with_no_descriptor_left_a_compile_fails_and_the_next_works) {
  in_child([] {
    rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    rlimit tight = {STDERR_FILENO + 1, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &tight);
    Text failure = compile("name-process");
    setrlimit(RLIMIT_NOFILE, &usual);
    CHECK(contains(failure, "cannot be started"));
    CHECK(worker() > 0);
  });
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "");
  if (!run_cases(command_line)) {
    return EXIT_FAILURE;
  }
  std::puts("the workers behave");
}
