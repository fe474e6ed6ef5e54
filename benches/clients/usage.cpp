// A command's time and peak memory: usage COMMAND...
//
// A process inherits its parent's peak. Python's would hide a small command's, and this one's is
// too small to.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

// Becomes the command, with its output discarded.
[[noreturn]] static void become(char **command) {
  if (std::freopen("/dev/null", "w", stdout))
    execvp(command[0], command);
  _exit(1);
}

int main(int, char **argv) {
  char **command = argv + 1;
  int status = 1;
  rusage usage{};
  double elapsed = seconds([&] {
    pid_t child = fork();
    if (child == 0)
      become(command);
    wait4(child, &status, 0, &usage);
  });
  report("seconds", elapsed);
  report_peak(usage.ru_maxrss);
  return status == 0 ? 0 : 1;
}
