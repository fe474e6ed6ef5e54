// Named test cases, which can be picked singly and which run on after one has failed.
//
//   CASE(a_queue_starts_empty) { CHECK(...); }
//   CASE_IF(is_gpu, a_case_for_gpus) { ... }
//
//   int main(int argc, char **argv) {
//     CommandLine command_line(argc, argv, "FIXTURES");
//     fixtures = command_line.take_operand();
//     return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
//   }
//
// After its own operands such a program takes `--list`, or the names of the cases to run. With
// neither it runs them all. They always run in the order in which they are written.
//
// The cases run in a child process. When a failed check, a crash or a hang ends that process, a new
// one starts at the next case. So `main` must not start a driver or a thread before `run_cases`.
// In gdb, use `set follow-fork-mode child`.
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "check.h"

// The words of a command line that have not been used yet.
class CommandLine {
public:
  // `synopsis` names the program's own operands and flags, for the usage message.
  CommandLine(int argc, char **argv, const char *synopsis)
      : program(argv[0]), synopsis(synopsis), words(argv + 1, argv + argc) {}

  // Removes `word` wherever it is, and says whether it was there.
  bool take(const std::string &word) {
    auto found = std::find(words.begin(), words.end(), word);
    if (found == words.end()) {
      return false;
    }
    words.erase(found);
    return true;
  }

  std::string take_operand() {
    if (words.empty()) {
      refuse("an operand is missing");
    }
    std::string operand = words.front();
    words.erase(words.begin());
    return operand;
  }

  const std::vector<std::string> &remaining() const { return words; }

  [[noreturn]] void refuse(const std::string &reason) const {
    constexpr int USAGE_ERROR = 2;
    std::fprintf(stderr, "%s\nusage: %s %s [--list | CASE...]\n", reason.c_str(), program,
                 synopsis);
    std::exit(USAGE_ERROR);
  }

private:
  const char *program;
  const char *synopsis;
  std::vector<std::string> words;
};

// What a suite does around each of its cases.
struct CaseHooks {
  void (*before)() = [] {};
  void (*after)() = [] {};
};

namespace cases {

// Far more than a case needs under Valgrind on a busy machine. It only ends a hang.
constexpr unsigned TIME_LIMIT_SECONDS = 600;

struct Case {
  const char *name;
  void (*body)();
  bool (*applies)();
};

inline std::vector<Case> declared;

struct Declaration {
  explicit Declaration(Case new_case) { declared.push_back(new_case); }
};

inline bool always() { return true; }

// The cases that the command line names or, if it names none, all that apply.
inline std::vector<Case> choose(CommandLine &command_line) {
  bool wants_all = command_line.remaining().empty();
  std::vector<Case> chosen;
  for (const Case &candidate : declared) {
    if (candidate.applies() && (wants_all || command_line.take(candidate.name))) {
      chosen.push_back(candidate);
    }
  }
  if (!command_line.remaining().empty()) {
    command_line.refuse("no case that applies is named " + command_line.remaining().front());
  }
  return chosen;
}

// A number that a child can change and its parent can read.
inline size_t *new_shared_counter() {
  void *memory =
      mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  return static_cast<size_t *>(memory);
}

// Runs the cases from `*current` on in a child, which counts it up. Gives the child's wait status.
inline int run_in_child(const std::vector<Case> &chosen, CaseHooks hooks, size_t *current) {
  std::fflush(stdout);
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    for (; *current < chosen.size(); ++*current) {
      alarm(TIME_LIMIT_SECONDS);
      hooks.before();
      chosen[*current].body();
      hooks.after();
      std::fflush(stdout);
    }
    // Not `_exit`: the library's exit handlers are under test too.
    std::exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

inline void report_failure(const char *name, int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    std::fprintf(stderr, "FAILED %s (%s)\n", name, strsignal(WTERMSIG(wait_status)));
  } else {
    std::fprintf(stderr, "FAILED %s (exit code %d)\n", name, WEXITSTATUS(wait_status));
  }
}

} // namespace cases

// Declares a case that exists only when the function `applies` gives true.
#define CASE_IF(applies, name)                                                                     \
  static void name();                                                                              \
  static cases::Declaration declaration_of_##name({#name, name, applies});                         \
  static void name()

#define CASE(name) CASE_IF(cases::always, name)

// Does what the rest of the command line asks for, and says whether every case passed.
inline bool run_cases(CommandLine &command_line, CaseHooks hooks = {}) {
  bool only_list = command_line.take("--list");
  std::vector<cases::Case> chosen = cases::choose(command_line);
  if (only_list) {
    for (const cases::Case &listed : chosen) {
      std::puts(listed.name);
    }
    std::exit(EXIT_SUCCESS);
  }

  bool all_passed = true;
  size_t *current = cases::new_shared_counter();
  while (*current < chosen.size()) {
    int status = cases::run_in_child(chosen, hooks, current);
    if (*current < chosen.size()) {
      cases::report_failure(chosen[*current].name, status);
      all_passed = false;
      ++*current;
    } else if (status != 0) {
      // Valgrind and the sanitizers give their verdict here.
      cases::report_failure("on exit, after the last case", status);
      all_passed = false;
    }
  }
  return all_passed;
}
