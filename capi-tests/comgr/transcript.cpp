// Prints what COMGR answers, a line for each question:
// transcript FIXTURES [--spare-crashes] [--list | CASE...]
//
// The tests compare our lines with transcript.txt, and AMD's lines with ours. Those that begin with
// "differs:" are the intended differences of docs/comgr.md. Those that begin with "crashes:" would
// crash AMD's library, and --spare-crashes leaves them out.

// In the order of transcript.txt.
// clang-format off
#include "transcript/data.h"
#include "transcript/settings.h"
#include "transcript/unbundling.h"
#include "transcript/lookup.h"
#include "transcript/metadata.h"
#include "transcript/isa_names.h"
#include "transcript/symbols.h"
// clang-format on

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "FIXTURES [--spare-crashes]");
  spare_crashes = command_line.take("--spare-crashes");
  fixtures = command_line.take_operand();
  return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
}
