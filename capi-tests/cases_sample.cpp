// A suite that fails in each possible way, to test cases.h itself: cases_sample [CASE...]
#include <sys/resource.h>

#include <csignal>

#include "cases.h"

static bool never() { return false; }

CASE(passes) { std::puts("the first case ran"); }

CASE(fails_a_check) { CHECK(contains("some text", "other text")); }

CASE(crashes) { std::raise(SIGSEGV); }

CASE(exits_early) { std::exit(EXIT_SUCCESS); }

CASE_IF(never, does_not_apply) { std::puts("a case that does not apply ran"); }

CASE(passes_after_failures) { std::puts("a later case ran"); }

CASE(spoils_the_exit) {
  std::atexit([] { _exit(EXIT_FAILURE); });
}

int main(int argc, char **argv) {
  const rlimit no_core_files = {0, 0};
  CHECK(setrlimit(RLIMIT_CORE, &no_core_files) == 0);

  CommandLine command_line(argc, argv, "");
  return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
}
