// What COMGR reads in a code object, as text: its ISA, its metadata and its symbols.
#pragma once

#include "client.h"

// A callback's failure must not stop a visit: HIP's own callbacks fail for keys that they do not
// know. So the callbacks here always fail.
constexpr amd_comgr_status_t CALLBACK_STATUS = AMD_COMGR_STATUS_ERROR;

inline Text tree(Node node);

// As in `2{key:value,key:value,}`.
inline Text map_text(Node map) {
  auto append_pair = [](Node key, Node value, void *argument) {
    Text &pairs = *static_cast<Text *>(argument);
    pairs += tree(key) + ":";
    pairs += tree(value) + ",";
    return CALLBACK_STATUS;
  };
  Text pairs;
  OK(amd_comgr_iterate_map_metadata(map, append_pair, &pairs));
  size_t size;
  OK(amd_comgr_get_metadata_map_size(map, &size));
  return text(size) + "{" + pairs + "}";
}

// As in `[item,item,]`.
inline Text list_text(Node list) {
  size_t size;
  OK(amd_comgr_get_metadata_list_size(list, &size));
  Text items;
  for (size_t index = 0; index < size; index++) {
    Node item;
    OK(amd_comgr_index_list_metadata(list, index, &item));
    items += tree(item) + ",";
    OK(amd_comgr_destroy_metadata(item));
  }
  return "[" + items + "]";
}

// A metadata node, with all that is under it.
inline Text tree(Node node) {
  amd_comgr_metadata_kind_t kind;
  OK(amd_comgr_get_metadata_kind(node, &kind));
  switch (kind) {
  case AMD_COMGR_METADATA_KIND_STRING:
    return FETCH(get_metadata_string, node);
  case AMD_COMGR_METADATA_KIND_MAP:
    return map_text(node);
  default:
    return list_text(node);
  }
}

// A code object's metadata, or only that under `key`. It is read after the data object is gone,
// and a key's after the root is gone too, since a node must outlast both.
inline Text metadata(const Text &code, const char *key = nullptr) {
  Node node;
  amd_comgr_status_t status = amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), code), &node);
  if (status == AMD_COMGR_STATUS_SUCCESS && key) {
    Node root = node;
    status = amd_comgr_metadata_lookup(root, key, &node);
    OK(amd_comgr_destroy_metadata(root));
  }
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    return text(status);
  }

  Text result = tree(node);
  OK(amd_comgr_destroy_metadata(node));
  return result;
}

template <typename T> T symbol_info(amd_comgr_symbol_t symbol, amd_comgr_symbol_info_t attribute) {
  T value = {};
  OK(amd_comgr_symbol_get_info(symbol, attribute, &value));
  return value;
}

inline amd_comgr_symbol_t find_symbol(Data code, const char *name) {
  amd_comgr_symbol_t symbol;
  OK(amd_comgr_symbol_lookup(code, name, &symbol));
  return symbol;
}

// `name/type/size/value`, then `/U` if the symbol is undefined, and a space.
inline Text describe(amd_comgr_symbol_t symbol) {
  auto name_length = symbol_info<uint64_t>(symbol, AMD_COMGR_SYMBOL_INFO_NAME_LENGTH);
  std::vector<char> name(name_length + 1, '?');
  OK(amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_NAME, name.data()));

  Text description = name.data();
  auto type = symbol_info<amd_comgr_symbol_type_t>(symbol, AMD_COMGR_SYMBOL_INFO_TYPE);
  description += "/" + std::to_string(type);
  description += "/" + text(symbol_info<uint64_t>(symbol, AMD_COMGR_SYMBOL_INFO_SIZE));
  description += "/" + text(symbol_info<uint64_t>(symbol, AMD_COMGR_SYMBOL_INFO_VALUE));
  if (symbol_info<bool>(symbol, AMD_COMGR_SYMBOL_INFO_IS_UNDEFINED)) {
    description += "/U";
  }
  return description + " ";
}

// Each symbol's description, and then the status of the visit.
inline Text symbols(Data code) {
  auto append_symbol = [](amd_comgr_symbol_t symbol, void *descriptions) {
    *static_cast<Text *>(descriptions) += describe(symbol);
    return CALLBACK_STATUS;
  };
  Text descriptions;
  amd_comgr_status_t status = amd_comgr_iterate_symbols(code, append_symbol, &descriptions);
  return descriptions + text(status);
}

// Each mangled name, and then the answer for the index past the last.
inline Text mangled_names(Data code) {
  size_t count;
  amd_comgr_status_t status = amd_comgr_populate_mangled_names(code, &count);
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    return text(status);
  }
  Text names;
  for (size_t index = 0; index <= count; index++) {
    names += FETCH(get_mangled_name, code, index) + " ";
  }
  return names;
}

inline Text isa_name_of(const Text &code) {
  Owned data(KIND(EXECUTABLE), code);
  return FETCH(get_data_isa_name, data);
}
