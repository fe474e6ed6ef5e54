// What the clients of COMGR's API share: owners for its objects, and its answers as text.
//
// As text, the answers of two libraries can be compared line by line. A call that fails gives the
// name of its status in place of the answer.
#pragma once

#include <amd_comgr/amd_comgr.h>

#include <string>
#include <vector>

#include "../check.h"

using Text = std::string;
using Data = amd_comgr_data_t;
using Node = amd_comgr_metadata_node_t;

#define KIND(name) AMD_COMGR_DATA_KIND_##name

// What comes before the target ID in the name of an ISA.
static const Text AMD = "amdgcn-amd-amdhsa--";

// The name of a status, such as `INVALID_ARGUMENT`.
inline Text text(amd_comgr_status_t status) {
  const char *name;
  CHECK(amd_comgr_status_string(status, &name) == AMD_COMGR_STATUS_SUCCESS);
  return name;
}

inline Text text(size_t number) { return std::to_string(number); }

inline void check_success(amd_comgr_status_t status, CheckSite site) {
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    fail_check(site, "the status is " + text(status));
  }
}

// A short stand-in for many bytes: their count and their hash, as in `4728#876395758`.
inline Text digest(const Text &bytes) {
  constexpr uint64_t FNV_OFFSET_BASIS = 0xcbf29ce484222325;
  constexpr uint64_t FNV_PRIME = 0x100000001b3;
  constexpr uint64_t SHORTENING_PRIME = 1000000007;

  uint64_t hash = FNV_OFFSET_BASIS;
  for (unsigned char byte : bytes) {
    hash = (hash ^ byte) * FNV_PRIME;
  }
  return text(bytes.size()) + "#" + text(hash % SHORTENING_PRIME);
}

enum class Ending { NONE, NUL };

// Calls `get(&size, buffer)` as COMGR's getters want: first for the size, and then for the bytes.
template <typename Get> Text fetch(Get get, Ending ending) {
  size_t size = 0;
  amd_comgr_status_t status = get(&size, nullptr);
  if (status != AMD_COMGR_STATUS_SUCCESS) {
    return text(status);
  }

  Text value(size, '?');
  OK(get(&size, value.data()));
  if (ending == Ending::NUL) {
    CHECK(!value.empty());
    CHECK(value.back() == '\0');
    value.pop_back();
  }
  return value;
}

// The string that `amd_comgr_<function>` gives for these arguments.
#define FETCH(function, ...)                                                                       \
  fetch([&](size_t *size, char *to) { return amd_comgr_##function(__VA_ARGS__, size, to); },       \
        Ending::NUL)

inline Text content(Data data) {
  auto get = [&](size_t *size, char *to) { return amd_comgr_get_data(data, size, to); };
  return fetch(get, Ending::NONE);
}

// A data object that lasts as long as its scope. Empty bytes and a null name are left unset.
struct Owned {
  Data data;

  Owned(amd_comgr_data_kind_t kind, const Text &bytes, const char *name = "input") {
    OK(amd_comgr_create_data(kind, &data));
    if (!bytes.empty()) {
      OK(amd_comgr_set_data(data, bytes.size(), bytes.data()));
    }
    if (name) {
      OK(amd_comgr_set_data_name(data, name));
    }
  }
  Owned(const Owned &) = delete;
  ~Owned() { OK(amd_comgr_release_data(data)); }
  operator Data() const { return data; }
};

struct Output {
  Text name;
  Text content;
};

// The three objects that an action needs.
struct Action {
  amd_comgr_action_info_t info;
  amd_comgr_data_set_t input;
  amd_comgr_data_set_t output;

  Action() {
    OK(amd_comgr_create_action_info(&info));
    OK(amd_comgr_create_data_set(&input));
    OK(amd_comgr_create_data_set(&output));
  }
  Action(const Action &) = delete;
  ~Action() {
    OK(amd_comgr_destroy_action_info(info));
    OK(amd_comgr_destroy_data_set(input));
    OK(amd_comgr_destroy_data_set(output));
  }

  amd_comgr_status_t run(amd_comgr_action_kind_t kind) {
    return amd_comgr_do_action(kind, info, input, output);
  }

  // Sets the IDs of the entries to unbundle.
  void ask_for(const std::vector<Text> &ids) {
    std::vector<const char *> pointers;
    for (const Text &id : ids) {
      pointers.push_back(id.c_str());
    }
    OK(amd_comgr_action_info_set_bundle_entry_ids(info, pointers.data(), pointers.size()));
  }

  std::vector<Output> outputs(amd_comgr_data_kind_t kind) {
    size_t count;
    OK(amd_comgr_action_data_count(output, kind, &count));
    std::vector<Output> found;
    for (size_t index = 0; index < count; index++) {
      Data data;
      OK(amd_comgr_action_data_get_data(output, kind, index, &data));
      found.push_back({FETCH(get_data_name, data), content(data)});
      OK(amd_comgr_release_data(data));
    }
    return found;
  }
};

// The status of unbundling, and then `name=digest` for each output. Outputs are named after the
// input, whose usual name has two dots to show where it is cut.
inline Text unbundle(const Text &bytes, const std::vector<Text> &ids,
                     amd_comgr_data_kind_t kind = KIND(OBJ_BUNDLE), const char *name = "in.put.x") {
  Action action;
  OK(amd_comgr_data_set_add(action.input, Owned(kind, bytes, name)));
  action.ask_for(ids);

  Text result = text(action.run(AMD_COMGR_ACTION_UNBUNDLE));
  for (amd_comgr_data_kind_t output_kind : {KIND(EXECUTABLE), KIND(BC), KIND(AR)}) {
    for (const Output &output : action.outputs(output_kind)) {
      result += " " + output.name + "=" + digest(output.content);
    }
  }
  return result;
}
