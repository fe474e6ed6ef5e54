// Thin wrappers that turn COMGR's answers into text, so that two libraries can be compared line by
// line.
#pragma once

#include <amd_comgr/amd_comgr.h>

#include <string>
#include <vector>

#include "../check.h"

using Text = std::string;
using Data = amd_comgr_data_t;
using Node = amd_comgr_metadata_node_t;
#define KIND(name) AMD_COMGR_DATA_KIND_##name
#define OK(call) CHECK((call) == AMD_COMGR_STATUS_SUCCESS)

static const Text AMD = "amdgcn-amd-amdhsa--";

inline Text text(amd_comgr_status_t status) {
  const char *name;
  OK(amd_comgr_status_string(status, &name));
  return name;
}
inline Text text(size_t number) { return std::to_string(number); }
inline Text text(const Text &already) { return already; }

inline Text digest(const Text &bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return text(bytes.size()) + "#" + text(hash % 1000000007);
}

// Asks for the size and then the bytes. Gives the status if that fails.
template <typename Get> Text fetch(Get get, size_t nul = 1) {
  size_t size = 0;
  if (auto status = get(&size, nullptr))
    return text(status);
  Text value(size, '?');
  OK(get(&size, value.data()));
  CHECK(value.size() >= nul && (!nul || value.back() == '\0'));
  return value.substr(0, value.size() - nul);
}
#define FETCH(function, ...)                                                                       \
  fetch([&](size_t *size, char *to) { return amd_comgr_##function(__VA_ARGS__, size, to); })

inline Text content(Data data) {
  return fetch([&](size_t *size, char *to) { return amd_comgr_get_data(data, size, to); }, 0);
}

struct Owned {
  Data data;
  Owned(amd_comgr_data_kind_t kind, const Text &bytes, const char *name = "input") {
    OK(amd_comgr_create_data(kind, &data));
    if (!bytes.empty())
      OK(amd_comgr_set_data(data, bytes.size(), bytes.data()));
    if (name)
      OK(amd_comgr_set_data_name(data, name));
  }
  Owned(const Owned &) = delete;
  ~Owned() { OK(amd_comgr_release_data(data)); }
  operator Data() const { return data; }
};

struct Action {
  amd_comgr_action_info_t info;
  amd_comgr_data_set_t input, output;
  Action() {
    OK(amd_comgr_create_action_info(&info));
    OK(amd_comgr_create_data_set(&input));
    OK(amd_comgr_create_data_set(&output));
  }
  ~Action() {
    OK(amd_comgr_destroy_action_info(info));
    OK(amd_comgr_destroy_data_set(input));
    OK(amd_comgr_destroy_data_set(output));
  }
  amd_comgr_status_t run(amd_comgr_action_kind_t kind) {
    return amd_comgr_do_action(kind, info, input, output);
  }
  void ask_for(const std::vector<Text> &ids) {
    std::vector<const char *> pointers;
    for (auto &id : ids)
      pointers.push_back(id.c_str());
    OK(amd_comgr_action_info_set_bundle_entry_ids(info, pointers.data(), pointers.size()));
  }
  // Each output's name and content.
  std::vector<std::pair<Text, Text>> outputs(amd_comgr_data_kind_t kind) {
    std::vector<std::pair<Text, Text>> found;
    size_t count;
    OK(amd_comgr_action_data_count(output, kind, &count));
    for (size_t index = 0; index < count; index++) {
      Data data;
      OK(amd_comgr_action_data_get_data(output, kind, index, &data));
      found.emplace_back(FETCH(get_data_name, data), content(data));
      OK(amd_comgr_release_data(data));
    }
    return found;
  }
};

inline Text unbundle(const Text &bytes, const std::vector<Text> &ids,
                     amd_comgr_data_kind_t kind = KIND(OBJ_BUNDLE), const char *name = "in.put.x") {
  Action action;
  OK(amd_comgr_data_set_add(action.input, Owned(kind, bytes, name)));
  action.ask_for(ids);
  Text result = text(action.run(AMD_COMGR_ACTION_UNBUNDLE));
  for (auto output_kind : {KIND(EXECUTABLE), KIND(BC), KIND(AR)})
    for (auto &[name, bytes] : action.outputs(output_kind))
      result += " " + name + "=" + digest(bytes);
  return result;
}

inline Text tree(Node node) {
  amd_comgr_metadata_kind_t kind;
  OK(amd_comgr_get_metadata_kind(node, &kind));
  if (kind == AMD_COMGR_METADATA_KIND_STRING)
    return FETCH(get_metadata_string, node);
  Text inside;
  size_t size;
  if (kind == AMD_COMGR_METADATA_KIND_MAP) {
    // Like HIP's, the callback fails, and that must not stop the visit.
    auto visit = [](Node key, Node value, void *inside) {
      *static_cast<Text *>(inside) += tree(key) + ":" + tree(value) + ",";
      return AMD_COMGR_STATUS_ERROR;
    };
    OK(amd_comgr_iterate_map_metadata(node, visit, &inside));
    OK(amd_comgr_get_metadata_map_size(node, &size));
    return text(size) + "{" + inside + "}";
  }
  OK(amd_comgr_get_metadata_list_size(node, &size));
  for (size_t index = 0; index < size; index++) {
    Node item;
    OK(amd_comgr_index_list_metadata(node, index, &item));
    inside += tree(item) + ",";
    OK(amd_comgr_destroy_metadata(item));
  }
  return "[" + inside + "]";
}

// The whole tree, or one key's. Either is read after its data and its root are gone.
inline Text metadata(const Text &elf, const char *key = nullptr) {
  Node node;
  if (auto status = amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), elf), &node))
    return text(status);
  if (key) {
    Node root = node;
    auto status = amd_comgr_metadata_lookup(root, key, &node);
    OK(amd_comgr_destroy_metadata(root));
    if (status)
      return text(status);
  }
  Text result = tree(node);
  OK(amd_comgr_destroy_metadata(node));
  return result;
}

inline Text describe(amd_comgr_symbol_t symbol) {
  uint64_t length = 0, size, value;
  amd_comgr_symbol_type_t type;
  bool undefined;
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_NAME_LENGTH, &length));
  Text name(length + 1, '?');
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_NAME, name.data()));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_TYPE, &type));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_SIZE, &size));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_VALUE, &value));
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_IS_UNDEFINED, &undefined));
  return name.c_str() + ("/" + std::to_string(type)) + "/" + text(size) + "/" + text(value) +
         (undefined ? "/U " : " ");
}

inline Text symbols(Data data) {
  Text all;
  auto visit = [](amd_comgr_symbol_t symbol, void *all) {
    *static_cast<Text *>(all) += describe(symbol);
    return AMD_COMGR_STATUS_ERROR;
  };
  auto status = amd_comgr_iterate_symbols(data, visit, &all);
  return all + text(status);
}

inline Text mangled_names(Data data) {
  size_t count;
  if (auto status = amd_comgr_populate_mangled_names(data, &count))
    return text(status);
  Text all;
  for (size_t index = 0; index <= count; index++)
    all += FETCH(get_mangled_name, data, index) + " ";
  return all;
}
