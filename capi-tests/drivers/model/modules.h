// Loading images, finding their symbols, and launching their kernels.
#pragma once

#include "kernels.h"
#include "memory.h"

namespace model {

struct Module;

// A kernel, as found in one module.
struct Function {
  Module *module;
  Kernel kernel;
  // Static and dynamic together.
  size_t max_shared_bytes;
};

struct Module {
  int device;
  std::string image;
  Variables variables;
  int pending_launches = 0;
  // Each name has one, whose address is handed out.
  std::map<std::string, Function> functions = {};
};

static Function &function_of(void *handle) { return *static_cast<Function *>(handle); }

template <typename Handle>
static Status load_module(Handle *out, const std::string &image, const Variables &variables) {
  auto call = enter_call();
  if (std::getenv("DOUBLE_REPORTS_LOADS")) {
    std::puts("an image is loaded");
    std::fflush(stdout);
  }
  auto *module = new Module{current_device, image, variables};
  for (auto &[name, variable] : module->variables) {
    add_range(hide(&variable.value), variable.size, Memory::DEVICE);
  }
  *out = reinterpret_cast<Handle>(module);
  return SUCCESS;
}

static Status unload_module(void *handle) {
  auto call = enter_call();
  auto *module = static_cast<Module *>(handle);
  CHECK(module->device == current_device);
  CHECK(module->pending_launches == 0);
  for (auto &[name, variable] : module->variables) {
    remove_range(hide(&variable.value));
  }
  delete module;
  return SUCCESS;
}

template <typename Address>
static Status find_variable(Address *address, size_t *size, void *handle, const char *name) {
  auto call = enter_call();
  Variables &variables = static_cast<Module *>(handle)->variables;
  if (!variables.count(name)) {
    return NOT_FOUND;
  }
  Variable &variable = variables[name];
  *address = reinterpret_cast<Address>(hide(&variable.value));
  *size = variable.size;
  return SUCCESS;
}

template <typename Handle>
static Status find_function(Handle *out, void *handle, const char *name, size_t max_shared_bytes) {
  auto call = enter_call();
  auto *module = static_cast<Module *>(handle);
  std::map<std::string, Kernel> kernels = all_kernels();
  if (!kernels.count(name) || !contains(module->image, name)) {
    return NOT_FOUND;
  }
  module->functions.insert({name, {module, kernels[name], max_shared_bytes}});
  *out = reinterpret_cast<Handle>(&module->functions.at(name));
  return SUCCESS;
}

// The markers of a driver's `extra` list, which is how the library passes a kernel's arguments.
struct ExtraMarkers {
  void *buffer;
  void *buffer_size;
  void *end;
};

static std::string arguments_in(void **extra, ExtraMarkers expected) {
  enum Slot { BUFFER_MARKER, BUFFER, SIZE_MARKER, SIZE, END_MARKER };
  if (!extra) {
    return "";
  }
  CHECK(extra[BUFFER_MARKER] == expected.buffer);
  CHECK(extra[SIZE_MARKER] == expected.buffer_size);
  CHECK(extra[END_MARKER] == expected.end);
  return std::string(static_cast<char *>(extra[BUFFER]), *static_cast<size_t *>(extra[SIZE]));
}

// The other way to pass them: a pointer to each, from which the driver reads the parameter's size.
static std::string arguments_at(void **pointers, void *function) {
  const Kernel &kernel = function_of(function).kernel;
  std::string bytes(kernel.argument_size(), '\0');
  for (const Parameter &parameter : kernel.parameters) {
    std::memcpy(&bytes[parameter.offset], *pointers++, parameter.size);
  }
  return bytes;
}

static int groups_per_unit(int group_size) {
  CHECK(group_size > 0);
  return RESIDENT_ITEMS_PER_UNIT / group_size;
}

struct Dimensions {
  unsigned x;
  unsigned y;
  unsigned z;
};

static Status launch(void *handle, Dimensions groups, Dimensions group_size, size_t shared_bytes,
                     const std::string &arguments, void *stream) {
  auto call = enter_call();
  Function *function = &function_of(handle);
  Module *module = function->module;
  CHECK(module->device == current_device);
  CHECK(arguments.size() >= function->kernel.argument_size());
  // The model's kernels know only one dimension.
  CHECK(groups.y == 1 && groups.z == 1);
  CHECK(group_size.y == 1 && group_size.z == 1);
  if (groups.x == 0 || group_size.x == 0 || group_size.x > function->kernel.max_group_size) {
    return INVALID_VALUE;
  }
  if (function->kernel.static_shared_bytes + shared_bytes > function->max_shared_bytes) {
    return INVALID_VALUE;
  }

  Launch pending = {arguments, groups.x, group_size.x, &module->variables};
  module->pending_launches++;
  enqueue(stream, [=] {
    function->kernel.run(pending);
    module->pending_launches--;
  });
  return SUCCESS;
}

static Status launch_cooperatively(void *function, Dimensions groups, Dimensions group_size,
                                   size_t shared_bytes, void **pointers, void *stream) {
  CHECK(groups.x <= unsigned(groups_per_unit(group_size.x) * COMPUTE_UNITS));
  return launch(function, groups, group_size, shared_bytes, arguments_at(pointers, function),
                stream);
}

} // namespace model
