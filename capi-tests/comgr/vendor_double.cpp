// Stands for a release of AMD's COMGR that has every call of the stand-in's, and knows gfx1400.
//
// It compiles nothing: each output is text that says what was asked for. A handle is a pointer, and
// nothing is freed. An action's first option may be an order: see `obey`.
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

using Text = std::string;

#ifndef IDENTIFIER
#define IDENTIFIER "0123abcd"
#endif

enum Status { SUCCESS = 0, ERROR = 1, INVALID_ARGUMENT = 2 };
constexpr int EXECUTABLE = 8;
constexpr int STRING_NODE = 1;
constexpr int MAP_NODE = 2;
static const Text NEW_ISA = "amdgcn-amd-amdhsa--gfx1400";

struct Data {
  int kind;
  Text content;
};
using Set = std::vector<Data *>;

struct Node {
  Text text;
  // Keys and values in turn. A string has none.
  std::vector<Node> children;
};

struct Options {
  size_t size;
  uint64_t flags;
};

template <typename T> static Status store(T *out, T value) {
  *out = value;
  return SUCCESS;
}

static Status give_bytes(const Text &bytes, size_t *size, char *to) {
  if (to) {
    std::memcpy(to, bytes.data(), *size);
  }
  return store(size, bytes.size());
}

static Status give_text(const Text &text, size_t *size, char *to) {
  return give_bytes(text + '\0', size, to);
}

#define EXPORT(name) extern "C" Status amd_comgr_##name
#define ACCEPTS(name)                                                                              \
  EXPORT(name)() { return SUCCESS; }
#define FAILS(name)                                                                                \
  EXPORT(name)() { return ERROR; }

ACCEPTS(release_data)
ACCEPTS(set_data_name)
ACCEPTS(destroy_data_set)
ACCEPTS(data_set_add)
ACCEPTS(destroy_action_info)
ACCEPTS(destroy_metadata)
ACCEPTS(action_info_set_language)
ACCEPTS(action_info_set_bundle_entry_ids)
ACCEPTS(action_info_set_working_directory_path)
ACCEPTS(action_info_set_logging)
ACCEPTS(action_info_set_device_lib_linking)
FAILS(populate_mangled_names)
FAILS(get_mangled_name)
FAILS(populate_name_expression_map)
FAILS(map_name_expression_to_symbol_name)
FAILS(create_symbolizer_info)
FAILS(destroy_symbolizer_info)
FAILS(symbolize)
FAILS(create_disassembly_info)
FAILS(destroy_disassembly_info)
FAILS(disassemble_instruction)

EXPORT(create_data)(int kind, Data **data) { return store(data, new Data{kind, ""}); }

EXPORT(set_data)(Data *data, size_t size, const char *bytes) {
  return store(&data->content, Text(bytes, size));
}

EXPORT(get_data)(Data *data, size_t *size, char *to) { return give_bytes(data->content, size, to); }

EXPORT(get_data_name)(Data *, size_t *size, char *to) { return give_text("output", size, to); }

EXPORT(get_data_isa_name)(Data *, size_t *size, char *to) { return give_text(NEW_ISA, size, to); }

EXPORT(create_data_set)(Set **set) { return store(set, new Set); }

// The only sets that are read hold one executable.
EXPORT(action_data_count)(Set *set, int kind, size_t *count) {
  return store(count, kind == EXECUTABLE ? set->size() : 0);
}

EXPORT(action_data_get_data)(Set *set, int, size_t index, Data **data) {
  return store(data, set->at(index));
}

EXPORT(create_action_info)(Text **info) { return store(info, new Text); }

EXPORT(action_info_set_isa_name)(Text *info, const char *name) {
  return store(info, *info + " " + name);
}

EXPORT(action_info_set_block_sizes)(Text *info, const size_t *sizes, size_t count) {
  for (size_t index = 0; index < count; index++) {
    *info += " " + std::to_string(sizes[index]);
  }
  return SUCCESS;
}

// The order for the next action, which its caller sets just before.
static thread_local Text order;

EXPORT(action_info_set_option_list)(Text *, const char *const *options, size_t count) {
  return store<Text>(&order, count > 0 ? options[0] : "");
}

// Does what a compiler might, and gives the answer. Any other text gives nothing.
static Text obey(const Text &order) {
  constexpr useconds_t SHORT_COMPILE = 20'000;
  if (order == "crash") {
    std::fputs("LLVM ERROR: made up\n", stderr);
    std::abort();
  }
  if (order == "be-killed") {
    raise(SIGKILL);
  }
  if (order == "hang") {
    std::fclose(std::fopen(("hanging-" + std::to_string(getpid())).c_str(), "w"));
    pause();
  }
  if (order == "print") {
    std::fputs("to stdout", stdout);
    std::fputs("to stderr", stderr);
  }
  if (order == "name-process") {
    usleep(SHORT_COMPILE);
    return std::to_string(getpid());
  }
  if (order == "name-surroundings") {
    const char *value = std::getenv("SETTING");
    return Text(get_current_dir_name()) + " " + (value ? value : "unset");
  }
  return "";
}

EXPORT(do_action)(int action, Text *info, Set *, Set *outputs) {
  Text answer = obey(order);
  Text usual = "action " + std::to_string(action) + *info;
  outputs->push_back(new Data{EXECUTABLE, answer.empty() ? usual : answer});
  return SUCCESS;
}

EXPORT(hotswap_rewrite)(Data *input, const char *source, const char *target, Data **output) {
  return store(output, new Data{EXECUTABLE, input->content + " from " + source + " to " + target});
}

EXPORT(hotswap_rewrite_with_options)(Data *input, const char *, const char *,
                                     const Options *options, Data **output) {
  Text flags = std::to_string(options->flags);
  return store(output, new Data{EXECUTABLE, input->content + " with flags " + flags});
}

EXPORT(get_cache_identifier)(const char **identifier) {
  return store<const char *>(identifier, IDENTIFIER);
}

EXPORT(get_isa_metadata)(const char *name, Node **root) {
  if (name != NEW_ISA) {
    return INVALID_ARGUMENT;
  }
  Node features{"", {{"xnack", {}}, {"any", {}}}};
  return store(root,
               new Node{"", {{"Features", {}}, features, {"TotalNumVGPRs", {}}, {"2048", {}}}});
}

EXPORT(get_metadata_kind)(Node *node, int *kind) {
  return store(kind, node->children.empty() ? STRING_NODE : MAP_NODE);
}

EXPORT(get_metadata_string)(Node *node, size_t *size, char *to) {
  return give_text(node->text, size, to);
}

EXPORT(iterate_map_metadata)(Node *map, Status (*visit)(Node *, Node *, void *), void *user_data) {
  for (size_t index = 0; index < map->children.size(); index += 2) {
    visit(&map->children[index], &map->children[index + 1], user_data);
  }
  return SUCCESS;
}
