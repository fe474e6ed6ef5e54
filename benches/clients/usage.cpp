// A command's time and peak memory: usage COMMAND...
// A process inherits its parent's peak, so the parent has to be as small as this.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

int main(int, char **argv) {
  int status = 1;
  rusage usage{};
  double elapsed = seconds([&] {
    pid_t child = fork();
    if (child == 0)
      _exit(std::freopen("/dev/null", "w", stdout) ? execvp(argv[1], argv + 1) : 1);
    wait4(child, &status, 0, &usage);
  });
  report("seconds", elapsed);
  report("peak", usage.ru_maxrss * 1024.0);
  return status != 0;
}
