// Random sequences of calls of all three C APIs. Whatever they return, none may crash, hang, leak
// or panic.
#include <fcntl.h>
#include <unistd.h>

#include "script.h"

using Data = amd_comgr_data_t;
using Info = amd_comgr_action_info_t;
using Node = amd_comgr_metadata_node_t;
using Set = amd_comgr_data_set_t;
using Device = ol_device_handle_t;
using Queue = ol_queue_handle_t;

// What `olMemAlloc` gave, freed or not.
struct Address {
  uint64_t handle;
};

static Script *script;
static int depth;
static char memory[2][8192];

static void step();

static void *pointer(Address address) { return reinterpret_cast<void *>(address.handle); }

static amd_comgr_status_t reenter() {
  if (depth < 3 && script->has_more())
    depth++, step(), depth--;
  return AMD_COMGR_STATUS_SUCCESS;
}

static void load_program(Device device, ol_program_handle_t *program) {
  static const auto &image = *new std::string(read_file(HOST_IMAGE));
  olCreateProgram(device, image.data(), image.size(), program);
}

// Calls whose arguments depend on each other, and so cannot be chosen by type alone.
namespace guided {
void set_data(Data data, Content content) { amd_comgr_set_data(data, content.size, content.bytes); }

void new_data(amd_comgr_data_kind_t kind, Content content, Set set) {
  Data data{};
  amd_comgr_create_data(kind, &data);
  script->keep(data), set_data(data, content), amd_comgr_data_set_add(set, data);
}

void file_slice(Data data, bool is_open, uint64_t offset, uint64_t size) {
  int file = is_open ? open(FIXTURES "plain.hipfb", O_RDONLY) : -1;
  amd_comgr_set_data_from_file_slice(data, file, offset, size);
  close(file);
}

void lists(Info info, bool are_ids, const char *first, const char *second, size_t count) {
  const char *texts[] = {first, second};
  (are_ids ? amd_comgr_action_info_set_bundle_entry_ids
           : amd_comgr_action_info_set_option_list)(info, texts, count % 3);
}

void unbundle(Info info, Set input, Set output) {
  amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, info, input, output);
}

void look_up(Data data, const char *first, const char *second, size_t count) {
  amd_comgr_code_object_info_t queries[] = {{first, 0, 0}, {second, 0, 0}};
  amd_comgr_lookup_code_object(data, queries, count % 3);
}

void symbols(Data data) {
  amd_comgr_iterate_symbols(
      data, [](amd_comgr_symbol_t symbol, void *) { return script->keep(symbol), reenter(); },
      nullptr);
}

void pairs(Node map) {
  amd_comgr_iterate_map_metadata(
      map,
      [](Node key, Node value, void *) {
        return script->keep(key), script->keep(value), reenter();
      },
      nullptr);
}

void name_expression(Data data, const char *expression, size_t *size, char *name) {
  amd_comgr_map_name_expression_to_symbol_name(data, size, const_cast<char *>(expression), name);
}

void symbolizer(Data data, amd_comgr_symbolizer_info_t *info) {
  amd_comgr_create_symbolizer_info(data, [](const char *, void *) {}, info);
}

void disassembler(const char *isa, amd_comgr_disassembly_info_t *info) {
  auto read = [](uint64_t, char *, uint64_t, void *) { return uint64_t(0); };
  amd_comgr_create_disassembly_info(
      isa, read, [](const char *, void *) {}, [](uint64_t, void *) {}, info);
}

void open_path(const char *path, Binary *binary) { olk_open_path(path, &binary->handle); }
void open_memory(Content content, Binary *binary) {
  olk_open_memory(content.bytes, content.size, &binary->handle);
}
void close_binary(Binary binary) { olk_close(binary.handle); }
void count(Binary binary, size_t *count) { olk_entry_count(binary.handle, count); }
void read_entry(Binary binary, size_t index, size_t *size, void *buffer) {
  olk_read_entry(binary.handle, index, buffer, size);
}
void json(Binary binary, size_t index, size_t *size, char *text) {
  olk_entry_metadata(binary.handle, index, text, size);
}
void select(Binary binary, size_t bundle, const char *target, size_t *index) {
  olk_select_entry(binary.handle, bundle, target, index);
}

void entry(Binary binary, size_t index, size_t size) {
  size = sizeof size + size % 100;
  olk_get_entry(
      binary.handle, index,
      static_cast<olk_entry_t *>(std::memcpy(script->allocate(size), &size, sizeof size)));
}

void devices() {
  olIterateDevices(
      [](Device device, void *) {
        ol_platform_handle_t platform{};
        olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform);
        return script->keep(device), script->keep(platform), reenter(), true;
      },
      nullptr);
}

// Chance alone takes minutes to get as far as a launch.
void get_ready() {
  olInit();
  olIterateDevices(
      [](Device device, void *) {
        Queue queue{};
        ol_program_handle_t program{};
        olCreateQueue(device, &queue), load_program(device, &program);
        script->keep(device), script->keep(queue), script->keep(program);
        for (auto name : {"plain", "grid"}) {
          ol_symbol_handle_t kernel{};
          olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel), script->keep(kernel);
        }
        return true;
      },
      nullptr);
}

void allocate(Device device, ol_alloc_type_t type, size_t size, Address *out) {
  olMemAlloc(device, type, size, reinterpret_cast<void **>(out));
}
void release(Address address) { olMemFree(pointer(address)); }
void memory_info(Address address, ol_mem_info_t name, size_t size, void *value) {
  olGetMemInfo(pointer(address), name, size, value);
}
void memory_info_size(Address address, ol_mem_info_t name, size_t *size) {
  olGetMemInfoSize(pointer(address), name, size);
}
void pin(Device device, bool which, size_t size, uint32_t flags, void **out) {
  olMemRegister(device, memory[which], size % 8192, flags, out);
}
void unpin(Device device, bool which) { olMemUnregister(device, memory[which]); }
void copy(Queue queue, Device to, Device from, size_t size) {
  olMemcpy(queue, memory[0], to, memory[1], from, size % 8192);
}
void fill(Queue queue, size_t pattern, size_t size) {
  olMemFill(queue, memory[0], pattern % 8192, memory[1], size % 8192);
}
void program(Device device, Content content, ol_program_handle_t *out) {
  olCreateProgram(device, content.bytes, content.size, out);
}
void is_valid(Device device, Content content, bool *valid) {
  olIsValidBinary(device, content.bytes, content.size, valid);
}
void host_function(Queue queue) {
  olLaunchHostFunction(queue, [](void *queue) { olSyncQueue(static_cast<Queue>(queue)); }, queue);
}

void wait(Queue queue, ol_event_handle_t first, ol_event_handle_t second, size_t count) {
  ol_event_handle_t events[] = {first, second};
  olWaitEvents(queue, events, count % 3);
}

void launch(Queue queue, Device device, ol_symbol_handle_t kernel, size_t size, uint32_t groups,
            uint32_t items, size_t shared) {
  ol_kernel_launch_size_args_t grid{1, {groups % 64, 1, 1}, {items, items, 1}, shared};
  olLaunchKernel(queue, device, kernel, memory[1], size % 8192, &grid);
}
} // namespace guided

template <auto... Functions> static void call_one_of() {
  static void (*const calls[])() = {[] { script->call(Functions); }...};
  calls[script->byte() % std::size(calls)]();
}

static void step() {
#define C(name) amd_comgr_##name
#define INFO(name) amd_comgr_action_info_##name
  using namespace guided;
  call_one_of<
      set_data, new_data, file_slice, lists, unbundle, look_up, symbols, pairs, name_expression,
      symbolizer, disassembler, C(do_action), C(create_action_info), C(destroy_action_info),
      INFO(set_isa_name), INFO(get_isa_name), INFO(set_language), INFO(get_language),
      INFO(get_option_list_count), INFO(get_option_list_item), INFO(get_bundle_entry_id_count),
      INFO(get_bundle_entry_id), INFO(set_vfs), INFO(set_device_lib_linking),
      INFO(set_working_directory_path), INFO(get_working_directory_path), INFO(set_logging),
      INFO(get_logging), C(create_data), C(release_data), C(get_data_kind), C(set_data_name),
      C(get_data), C(get_data_name), C(destroy_disassembly_info), C(disassemble_instruction),
      C(destroy_symbolizer_info), C(symbolize), C(get_data_isa_name), C(symbol_lookup),
      C(symbol_get_info), C(demangle_symbol_name), C(populate_mangled_names), C(get_mangled_name),
      C(populate_name_expression_map), C(map_elf_virtual_address_to_code_object_offset),
      C(get_version), C(status_string), C(get_isa_count), C(get_isa_name), C(get_isa_metadata),
      C(hotswap_rewrite), C(get_data_metadata), C(destroy_metadata), C(get_metadata_kind),
      C(get_metadata_string), C(get_metadata_map_size), C(metadata_lookup),
      C(get_metadata_list_size), C(index_list_metadata), C(create_data_set), C(destroy_data_set),
      C(data_set_add), C(data_set_remove), C(action_data_count), C(action_data_get_data), open_path,
      open_memory, close_binary, count, read_entry, json, guided::select, entry, devices, allocate,
      release, memory_info, memory_info_size, pin, unpin, copy, fill, program, load_program,
      is_valid, host_function, guided::wait, launch, olInit, olShutDown, olGetPlatformInfo,
      olGetPlatformInfoSize, olGetDeviceInfo, olGetDeviceInfoSize, olDestroyProgram, olGetSymbol,
      olCalculateOptimalOccupancy, olGetSymbolInfo, olGetSymbolInfoSize, olCreateQueue,
      olDestroyQueue, olSyncQueue, olCreateEvent, olDestroyEvent, olSyncEvent, olGetQueueInfo,
      olGetQueueInfoSize, olGetEventInfo, olGetEventInfoSize, get_ready>();
}

// A data object has a reference for each time that it was handed out.
template <typename Handle, typename Destroy> static void destroy_all(Destroy destroy) {
  for (uint64_t handle : script->handles<Handle>())
    while (handle && destroy(Handle{handle}) == 0) {
    }
}

extern "C" void make_calls(const uint8_t *bytes, size_t size) {
  setenv("OFFLOADKIT_VENDOR_COMGR", "", 0);
  Script current(bytes, size);
  script = &current;
  while (script->has_more())
    step();
  destroy_all<Set>(amd_comgr_destroy_data_set);
  destroy_all<Info>(amd_comgr_destroy_action_info);
  destroy_all<Node>(amd_comgr_destroy_metadata);
  destroy_all<Data>(amd_comgr_release_data);
  destroy_all<Binary>([](Binary binary) { return olk_close(binary.handle); });
  while (olShutDown() == OL_SUCCESS) {
  }
}
