// Makes each kind of call that needs the vendor's compiler: forwarding FIXTURES
//
// Prints the results. If an action fails, it prints the status and the log, and exits with 1.
#include <cstring>

#include "code_object.h"

static const Text ISA = AMD + "gfx906";
static const Text SOURCE = "kernel void one(global int *p) { *p = 1; }";
// `s_branch 1`. A branch has a target, so the disassembler calls all three of its callbacks.
constexpr unsigned char BRANCH_INSTRUCTION[] = {0x01, 0x00, 0x82, 0xbf};

static bool is_llvm_loaded() {
  std::stringstream mappings;
  mappings << std::ifstream("/proc/self/maps").rdbuf();
  return contains(mappings.str(), "libLLVM");
}

// Parsing and unbundling, which must not load the vendor's library.
static void make_calls_that_need_no_compiler(const Text &fixtures) {
  metadata(read_file(fixtures + "/gfx1100.co"));
  unbundle(read_file(fixtures + "/sample.hipfb"), {"hipv4-" + AMD + "gfx1100"});
}

// Prints the name of the action's first output of the kind wanted, and gives its content.
static Text run_action(amd_comgr_action_kind_t kind, Data input, amd_comgr_data_kind_t wanted) {
  Action action;
  OK(amd_comgr_action_info_set_isa_name(action.info, ISA.c_str()));
  OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
  OK(amd_comgr_action_info_set_logging(action.info, true));
  OK(amd_comgr_data_set_add(action.input, input));

  amd_comgr_status_t status = action.run(kind);
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    Output log = action.outputs(KIND(LOG)).at(0);
    std::printf("%s %s", text(status).c_str(), log.content.c_str());
    std::exit(EXIT_FAILURE);
  }
  Output output = action.outputs(wanted).at(0);
  std::puts(output.name.c_str());
  return output.content;
}

static void append_text(const char *piece, void *listing) {
  *static_cast<Text *>(listing) += piece;
}

static void append_target(uint64_t address, void *listing) {
  *static_cast<Text *>(listing) += " -> " + text(address);
}

static uint64_t read_instruction(uint64_t /*address*/, char *to, uint64_t /*size*/, void *) {
  std::memcpy(to, BRANCH_INSTRUCTION, sizeof BRANCH_INSTRUCTION);
  return sizeof BRANCH_INSTRUCTION;
}

static Text disassemble_branch() {
  amd_comgr_disassembly_info_t disassembler;
  OK(amd_comgr_create_disassembly_info(ISA.c_str(), read_instruction, append_text, append_target,
                                       &disassembler));
  Text listing;
  uint64_t size;
  OK(amd_comgr_disassemble_instruction(disassembler, /*address=*/0, &listing, &size));
  OK(amd_comgr_destroy_disassembly_info(disassembler));
  CHECK(size == sizeof BRANCH_INSTRUCTION);
  return listing;
}

static Text symbolize_kernel(Data executable) {
  amd_comgr_symbol_t kernel = find_symbol(executable, "one");
  auto address = symbol_info<uint64_t>(kernel, AMD_COMGR_SYMBOL_INFO_VALUE);

  amd_comgr_symbolizer_info_t symbolizer;
  OK(amd_comgr_create_symbolizer_info(executable, append_text, &symbolizer));
  Text location;
  OK(amd_comgr_symbolize(symbolizer, address, /*is_code=*/true, &location));
  OK(amd_comgr_destroy_symbolizer_info(symbolizer));
  return location;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  make_calls_that_need_no_compiler(argv[1]);
  std::fprintf(stderr, "LLVM is loaded before compiling: %d\n", is_llvm_loaded());

  Owned source(KIND(SOURCE), SOURCE, "k.cl");
  Text bytes = run_action(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC, source, KIND(BC));

  Owned bitcode(KIND(BC), bytes, "k.bc");
  bytes = run_action(AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE, bitcode, KIND(RELOCATABLE));

  Owned object(KIND(RELOCATABLE), bytes, "k.o");
  bytes = run_action(AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE, object, KIND(EXECUTABLE));

  Owned executable(KIND(EXECUTABLE), bytes, "k.so");
  bytes = run_action(AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE, executable, KIND(SOURCE));
  CHECK(contains(bytes, "s_endpgm"));

  std::puts(mangled_names(bitcode).c_str());
  std::puts(disassemble_branch().c_str());
  std::puts(symbolize_kernel(executable).c_str());
}
