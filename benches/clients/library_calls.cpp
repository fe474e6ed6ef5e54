// The time of one call through the loader's table, which some auditors make much longer.
#include <cstdlib>

#include "measure.h"

int main() {
  constexpr int CALLS = 20'000'000;
  volatile int number = 1;
  report("seconds", seconds_each(CALLS, [&] { number = abs(number); }));
}
