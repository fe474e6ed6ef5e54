// Compiles OpenCL source to an executable in HIP's five steps: compile SOURCE PROCESSOR [OPTION...]
//
// Prints "compiled" if a worker was started and "replayed" if not, and then a digest of
// the result. UNSET_AFTER_FIRST_STEP names a variable to remove once the first step is done.
#include <unistd.h>

#include <filesystem>

#include "../comgr/client.h"

struct Input {
  amd_comgr_data_kind_t kind;
  Text name;
  Text content;
};

static Text isa_name;

// This program opens no socket of its own.
static bool has_worker() {
  for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (entry.is_socket() && std::stoi(entry.path().filename()) > STDERR_FILENO) {
      return true;
    }
  }
  return false;
}

// Gives the outputs of the kinds wanted. Like HIP, it copies them out, and back in for the next
// step.
static std::vector<Input> run_step(amd_comgr_action_kind_t kind, const std::vector<Input> &inputs,
                                   std::vector<const char *> options,
                                   std::vector<amd_comgr_data_kind_t> wanted) {
  Action action;
  OK(amd_comgr_action_info_set_isa_name(action.info, isa_name.c_str()));
  OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
  OK(amd_comgr_action_info_set_logging(action.info, true));
  OK(amd_comgr_action_info_set_option_list(action.info, options.data(), options.size()));
  for (const Input &input : inputs) {
    Owned data(input.kind, input.content, input.name.c_str());
    OK(amd_comgr_data_set_add(action.input, data));
  }
  if (action.run(kind) != AMD_COMGR_STATUS_SUCCESS) {
    std::printf("failed: %s", action.outputs(KIND(LOG)).at(0).content.c_str());
    std::exit(1);
  }

  std::vector<Input> outputs;
  for (amd_comgr_data_kind_t output_kind : wanted) {
    for (auto &[name, content] : action.outputs(output_kind)) {
      outputs.push_back({output_kind, name, content});
    }
  }
  return outputs;
}

int main(int argc, char **argv) {
  CHECK(argc >= 3);
  isa_name = AMD + argv[2];
  std::vector<const char *> options(argv + 3, argv + argc);

  std::vector<Input> data = {{KIND(SOURCE), "kernel.cl", read_file(argv[1])}};
  data = run_step(AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS, data, options,
                  {KIND(SOURCE), KIND(PRECOMPILED_HEADER)});
  if (const char *variable = std::getenv("UNSET_AFTER_FIRST_STEP")) {
    unsetenv(variable);
  }
  data = run_step(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC, data, options, {KIND(BC)});
  data = run_step(AMD_COMGR_ACTION_LINK_BC_TO_BC, data, {}, {KIND(BC)});
  data = run_step(AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE, data, {}, {KIND(RELOCATABLE)});
  data = run_step(AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE, data, {}, {KIND(EXECUTABLE)});

  const char *origin = has_worker() ? "compiled" : "replayed";
  std::printf("%s %s\n", origin, digest(data.at(0).content).c_str());
}
