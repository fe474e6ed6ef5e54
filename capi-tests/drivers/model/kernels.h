// The kernels and variables of fixtures/sources/gpu_kernels.c, written again for the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace model {

struct Variable {
  // A smaller variable uses the first bytes of this.
  uint64_t value;
  size_t size;
};

using Variables = std::map<std::string, Variable>;

static Variables initial_variables() {
  return {{"counter", {41, sizeof(int)}}, {"constructed", {0, sizeof(int)}}};
}

// Stands for the address of the image's one constructor.
constexpr uint64_t CONSTRUCTOR_ADDRESS = 0xc0de;

// What a running kernel has to work with.
struct Launch {
  std::string argument_bytes;
  unsigned group_count;
  unsigned group_size;
  Variables *variables;

  template <typename Arguments> Arguments arguments() const {
    Arguments copy = {};
    argument_bytes.copy(reinterpret_cast<char *>(&copy), sizeof copy);
    return copy;
  }

  uint64_t &variable(const char *name) const { return variables->at(name).value; }
};

struct AxpyArguments {
  float *y;
  const float *x;
  int count;
  float a;
};

static void axpy(const Launch &launch) {
  auto given = launch.arguments<AxpyArguments>();
  int item_count = launch.group_count * launch.group_size;
  for (int index = 0; index < given.count && index < item_count; index++) {
    given.y[index] += given.a * given.x[index];
  }
}

struct StoreArguments {
  int *to;
  short value;
};

static void store(const Launch &launch) {
  auto given = launch.arguments<StoreArguments>();
  *given.to = given.value;
}

static void bump(const Launch &launch) { launch.variable("counter")++; }

static void mirror(const Launch &launch) {
  int *out = launch.arguments<int *>();
  for (unsigned item = 0; item < launch.group_size; item++) {
    out[item] = launch.group_size - 1 - item;
  }
}

// Clang adds this kernel to PTX. It calls each address in a table that its loader has to build.
static void run_constructors(const Launch &launch) {
  auto *start = reinterpret_cast<const uint64_t *>(launch.variable("__init_array_start"));
  auto *end = reinterpret_cast<const uint64_t *>(launch.variable("__init_array_end"));
  for (const uint64_t *address = start; address < end; address++) {
    if (*address == CONSTRUCTOR_ADDRESS) {
      launch.variable("constructed")++;
    }
  }
}

struct Parameter {
  size_t offset;
  size_t size;
};

struct Kernel {
  void (*run)(const Launch &);
  std::vector<Parameter> parameters;
  size_t static_shared_bytes = 0;
  unsigned max_group_size = 1024;

  // Up to the end of the last parameter, with no padding after it.
  size_t argument_size() const {
    if (parameters.empty()) {
      return 0;
    }
    return parameters.back().offset + parameters.back().size;
  }
};

#define PARAMETER(Arguments, field)                                                                \
  Parameter { offsetof(Arguments, field), sizeof(Arguments::field) }

static std::map<std::string, Kernel> all_kernels() {
  std::map<std::string, Kernel> kernels;
  kernels["axpy"] = {axpy,
                     {PARAMETER(AxpyArguments, y), PARAMETER(AxpyArguments, x),
                      PARAMETER(AxpyArguments, count), PARAMETER(AxpyArguments, a)}};
  kernels["store"] = {store, {PARAMETER(StoreArguments, to), PARAMETER(StoreArguments, value)}};
  kernels["bump"] = {bump, {}};
  kernels["mirror"] = {mirror, {Parameter{0, sizeof(int *)}}};
  kernels["bounded"] = {bump, {}};
  kernels["bounded"].max_group_size = 100;
  kernels["tiled"] = {bump, {}};
  kernels["tiled"].static_shared_bytes = 32 * 1024;
  kernels["nvptx$device$init"] = {run_constructors, {}};
  return kernels;
}

} // namespace model
