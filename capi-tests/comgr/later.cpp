// The calls that are newer than COMGR 3.2, and processors newer than our table: later FIXTURES
//
// Checks what needs no vendor library, and then prints what the vendor's answers.
#include <dlfcn.h>
#include <elf.h>
#include <offloadkit.h>

#include "code_object.h"

constexpr auto INVALID = AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;
static const char *const TRIPLE = "amdgcn-amd-amdhsa";
static const size_t BLOCK_SIZES[] = {64, 256};

static void check_block_sizes() {
  Action action;
  size_t count;
  size_t sizes[2];
  OK(amd_comgr_action_info_set_block_sizes(action.info, BLOCK_SIZES, 2));
  OK(amd_comgr_action_info_get_block_sizes(action.info, 2, sizes));
  CHECK(sizes[0] == 64 && sizes[1] == 256);
  CHECK(amd_comgr_action_info_get_block_sizes(action.info, 1, sizes) == INVALID);
  CHECK(amd_comgr_action_info_get_block_sizes(action.info, 2, nullptr) == INVALID);
  CHECK(amd_comgr_action_info_set_block_sizes(action.info, nullptr, 1) == INVALID);
  OK(amd_comgr_action_info_set_block_sizes(action.info, nullptr, 0));
  OK(amd_comgr_action_info_get_block_sizes_count(action.info, &count));
  CHECK(count == 0);
}

static void check_package_ids() {
  Action action;
  amd_comgr_target_id_t id = {TRIPLE, "gfx906"};
  OK(amd_comgr_action_info_set_package_entry_ids(action.info, &id, 1));
  size_t count;
  OK(amd_comgr_action_info_get_package_entry_id_count(action.info, &count));
  CHECK(count == 1);

  size_t triple_size;
  char arch[7];
  size_t arch_size = sizeof arch;
  auto get = amd_comgr_action_info_get_package_entry_id;
  OK(get(action.info, 0, &triple_size, nullptr, &arch_size, arch));
  CHECK(triple_size == Text(TRIPLE).size() + 1);
  CHECK(Text(arch) == "gfx906");
  CHECK(get(action.info, 1, &triple_size, nullptr, &arch_size, arch) == INVALID);
  CHECK(get(action.info, 0, nullptr, nullptr, &arch_size, arch) == INVALID);
}

// The status, and then the name of each output.
static Text unpackage(const Text &bytes, const std::vector<amd_comgr_target_id_t> &ids,
                      amd_comgr_data_kind_t kind = KIND(PACKAGE)) {
  Action action;
  OK(amd_comgr_data_set_add(action.input, Owned(kind, bytes, "in.bin")));
  OK(amd_comgr_action_info_set_package_entry_ids(action.info, ids.data(), ids.size()));
  Text result = text(action.run(AMD_COMGR_ACTION_UNPACKAGE));
  for (const Output &output : action.outputs(KIND(EXECUTABLE))) {
    Text processor = output.content.substr(output.content.find("gfx"));
    CHECK(output.content == ELFMAG " for " + processor);
    CHECK(contains(output.name, processor));
    result += " " + output.name;
  }
  return result;
}

static void check_unpackaging(Text package) {
  // The fixtures' images are text such as `code for gfx906`, which is of no kind until it has a
  // magic.
  CHECK(unpackage(package, {{TRIPLE, "gfx906"}}) == "INVALID_ARGUMENT");
  while (contains(package, "code for")) {
    package.replace(package.find("code for"), SELFMAG, ELFMAG);
  }

  const Text first = " in-amdgcn-amd-amdhsa-gfx906.o";
  const Text second = " in-amdgcn-amd-amdhsa-gfx1100.o";
  CHECK(unpackage(package, {{TRIPLE, "gfx1100"}, {TRIPLE, "gfx906:xnack+"}}) ==
        "SUCCESS" + first + second);
  CHECK(unpackage(package, {{TRIPLE, "generic"}}) == "SUCCESS" + first + second);
  CHECK(unpackage(package, {{TRIPLE, "gfx90a"}, {"nvptx64-nvidia-cuda", "gfx906"}}) == "SUCCESS");
  CHECK(unpackage(package, {{TRIPLE, "gfx906"}}, KIND(BC)) == "INVALID_ARGUMENT");
  CHECK(unpackage(package.substr(0, 100), {{TRIPLE, "gfx906"}}) == "ERROR");
  CHECK(unpackage("not a package", {{TRIPLE, "gfx906"}}) == "ERROR");
}

static void check_refusals() {
  Owned code(KIND(EXECUTABLE), "code");
  Data output;
  amd_comgr_hotswap_rewrite_options_t too_short = {8, 0};
  amd_comgr_hotswap_rewrite_options_t unknown_flag = {sizeof unknown_flag, 4};
  for (auto *options : {&too_short, &unknown_flag}) {
    CHECK(amd_comgr_hotswap_rewrite_with_options(code, "a", "b", options, &output) == INVALID);
  }
  CHECK(amd_comgr_hotswap_rewrite_with_options(code, "a", "b", nullptr, &output) == INVALID);
  CHECK(amd_comgr_hotswap_rewrite(code, nullptr, "b", &output) == INVALID);
  CHECK(amd_comgr_hotswap_rewrite(Owned(KIND(BC), "code"), "a", "b", &output) == INVALID);
  CHECK(amd_comgr_get_cache_identifier(nullptr) == INVALID);
  CHECK(Action().run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_SPIRV) == INVALID);
}

static void check_known_processors() {
  Action action;
  OK(amd_comgr_action_info_set_isa_name(action.info, "amdgpu12.50s-amd-amdhsa--gfx1250-strict"));
  CHECK(amd_comgr_action_info_set_isa_name(action.info, (AMD + "gfx1100:xnack+").c_str()) ==
        INVALID);
}

// Prints what `answer` gives if the call succeeded, and otherwise the status and the reason.
template <typename Answer> static void report(amd_comgr_status_t status, Answer answer) {
  bool succeeded = status == AMD_COMGR_STATUS_SUCCESS;
  Text line = succeeded ? answer() : text(status) + ": " + olk_last_error();
  std::puts(line.c_str());
}

static void report_action(amd_comgr_action_kind_t kind, const char *isa) {
  Action action;
  amd_comgr_status_t status = amd_comgr_action_info_set_isa_name(action.info, isa);
  OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_HIP));
  OK(amd_comgr_action_info_set_block_sizes(action.info, BLOCK_SIZES, 2));
  if (status == AMD_COMGR_STATUS_SUCCESS) {
    status = action.run(kind);
  }
  report(status, [&] { return action.outputs(KIND(EXECUTABLE)).at(0).content; });
}

static void report_later_calls() {
  Owned code(KIND(EXECUTABLE), "code");
  Data output;
  auto rewritten = [&] { return content(output); };
  amd_comgr_hotswap_rewrite_options_t options = {sizeof options,
                                                 AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE};
  report(amd_comgr_hotswap_rewrite(code, "a", "b", &output), rewritten);
  report(amd_comgr_hotswap_rewrite_with_options(code, "a", "b", &options, &output), rewritten);

  const char *identifier;
  report(amd_comgr_get_cache_identifier(&identifier), [&] { return Text(identifier); });
  report_action(AMD_COMGR_ACTION_COMPILE_SPIRV_TO_RELOCATABLE, "amdgpu9.06-amd-amdhsa--gfx906");
  report_action(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_SPIRV, "");
}

static void report_new_processor(Text code) {
  const Text isa = AMD + "gfx1400";
  report_action(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC, isa.c_str());
  Node node;
  report(amd_comgr_get_isa_metadata(isa.c_str(), &node), [&] { return tree(node); });

  constexpr char UNASSIGNED_MACHINE = '\xfe';
  code[offsetof(Elf64_Ehdr, e_flags)] = UNASSIGNED_MACHINE;
  std::puts(isa_name_of(code).c_str());
  amd_comgr_code_object_info_t query = {isa.c_str(), 0, 0};
  OK(amd_comgr_lookup_code_object(Owned(KIND(EXECUTABLE), code), &query, 1));
  std::puts(query.size == code.size() ? "found" : "not found");
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  const Text fixtures = argv[1];
  check_block_sizes();
  check_package_ids();
  check_unpackaging(read_file(fixtures + "/offload-v1.bin"));
  check_unpackaging(read_file(fixtures + "/offload-v2.bin"));
  check_unpackaging(read_file(fixtures + "/offload-v3.bin"));
  check_refusals();
  check_known_processors();
  CHECK(!dlopen(std::getenv("OFFLOADKIT_VENDOR_COMGR"), RTLD_LAZY | RTLD_NOLOAD));

  report_later_calls();
  report_new_processor(read_file(fixtures + "/gfx1100.co"));
}
