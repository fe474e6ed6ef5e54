// Makes each kind of call that needs the vendor's compiler, and prints the results: forwarding
// FIXTURES
#include <cstring>

#include "client.h"

static bool has_llvm() {
  return (std::stringstream() << std::ifstream("/proc/self/maps").rdbuf()).str().find("libLLVM") !=
         Text::npos;
}
static void append(const char *text, void *to) { *static_cast<Text *>(to) += text; }

static Text run(amd_comgr_action_kind_t kind, amd_comgr_data_kind_t from, const Text &input,
                const char *name, amd_comgr_data_kind_t to) {
  Action action;
  OK(amd_comgr_action_info_set_isa_name(action.info, (AMD + "gfx906").c_str()));
  OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
  OK(amd_comgr_action_info_set_logging(action.info, true));
  OK(amd_comgr_data_set_add(action.input, Owned(from, input, name)));
  if (auto status = action.run(kind)) {
    std::printf("%s %s", text(status).c_str(), action.outputs(KIND(LOG)).at(0).second.c_str());
    std::exit(0);
  }
  auto [output_name, output] = action.outputs(to).at(0);
  std::printf("%s\n", output_name.c_str());
  return output;
}

int main(int, char **argv) {
  Text code = read_file(argv[1] + Text("/gfx1100.co"));
  metadata(code);
  unbundle(read_file(argv[1] + Text("/sample.hipfb")), {"hipv4-" + AMD + "gfx1100"});
  std::fprintf(stderr, "LLVM is loaded before compiling: %d\n", has_llvm());

  Text bitcode = run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC, KIND(SOURCE),
                     "kernel void one(global int *p) { *p = 1; }", "k.cl", KIND(BC));
  Text object =
      run(AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE, KIND(BC), bitcode, "k.bc", KIND(RELOCATABLE));
  Text linked = run(AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE, KIND(RELOCATABLE), object,
                    "k.o", KIND(EXECUTABLE));
  Text listing = run(AMD_COMGR_ACTION_DISASSEMBLE_EXECUTABLE_TO_SOURCE, KIND(EXECUTABLE), linked,
                     "k.so", KIND(SOURCE));
  CHECK(listing.find("s_endpgm") != Text::npos);
  Text printed = mangled_names(Owned(KIND(BC), bitcode));

  amd_comgr_disassembly_info_t disassembler;
  auto read = [](uint64_t, char *to, uint64_t, void *) {
    return std::memcpy(to, "\1\0\x82\xbf", 4), uint64_t(4);
  };
  auto annotate = [](uint64_t address, void *to) { append((" -> " + text(address)).c_str(), to); };
  uint64_t size, address;
  OK(amd_comgr_create_disassembly_info((AMD + "gfx906").c_str(), read, append, annotate,
                                       &disassembler));
  OK(amd_comgr_disassemble_instruction(disassembler, 0, &printed, &size));
  OK(amd_comgr_destroy_disassembly_info(disassembler));

  Owned data(KIND(EXECUTABLE), linked);
  amd_comgr_symbol_t symbol;
  amd_comgr_symbolizer_info_t symbolizer;
  OK(amd_comgr_symbol_lookup(data, "one", &symbol));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_VALUE, &address));
  OK(amd_comgr_create_symbolizer_info(data, append, &symbolizer));
  OK(amd_comgr_symbolize(symbolizer, address, true, &printed));
  OK(amd_comgr_destroy_symbolizer_info(symbolizer));
  std::printf("%s %zu\n", printed.c_str(), size_t(size));
}
