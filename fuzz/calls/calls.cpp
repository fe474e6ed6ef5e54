// Random sequences of calls of all three C APIs. Whatever they return, none may crash, hang, leak
// or panic.
//
// Most functions are called directly, with arguments that `Script` chooses by type. Those whose
// arguments depend on each other are called through a wrapper here, whose own arguments do not.
#include <fcntl.h>
#include <unistd.h>

#include "script.h"

// The script that is running.
static Script *script;

static void make_one_call();

// Makes a call from inside a callback, as a client may.
static void call_from_callback() {
  constexpr int DEEPEST = 3;
  static int depth;
  if (depth == DEEPEST || !script->has_more())
    return;
  depth++;
  make_one_call();
  depth--;
}

// The wrappers' arrays have two items, so they pass 0, 1 or 2 as the count.
static size_t at_most_two(size_t count) { return count % 3; }

namespace comgr {

using Data = amd_comgr_data_t;
using Info = amd_comgr_action_info_t;
using Node = amd_comgr_metadata_node_t;
using Set = amd_comgr_data_set_t;

void set_data(Data data, Content content) { amd_comgr_set_data(data, content.size, content.bytes); }

void add_new_data(amd_comgr_data_kind_t kind, Content content, Set set) {
  Data data{};
  amd_comgr_create_data(kind, &data);
  script->keep(data);
  set_data(data, content);
  amd_comgr_data_set_add(set, data);
}

void set_file_slice(Data data, bool is_open, uint64_t offset, uint64_t size) {
  int file = is_open ? open(FIXTURES "plain.hipfb", O_RDONLY) : -1;
  amd_comgr_set_data_from_file_slice(data, file, offset, size);
  close(file);
}

void set_list(Info info, bool are_ids, const char *first, const char *second, size_t count) {
  const char *texts[] = {first, second};
  if (are_ids)
    amd_comgr_action_info_set_bundle_entry_ids(info, texts, at_most_two(count));
  else
    amd_comgr_action_info_set_option_list(info, texts, at_most_two(count));
}

void unbundle(Info info, Set input, Set output) {
  amd_comgr_do_action(AMD_COMGR_ACTION_UNBUNDLE, info, input, output);
}

void look_up(Data data, const char *first, const char *second, size_t count) {
  amd_comgr_code_object_info_t queries[] = {{first, 0, 0}, {second, 0, 0}};
  amd_comgr_lookup_code_object(data, queries, at_most_two(count));
}

void iterate_symbols(Data data) {
  auto visit = [](amd_comgr_symbol_t symbol, void *) {
    script->keep(symbol);
    call_from_callback();
    return AMD_COMGR_STATUS_SUCCESS;
  };
  amd_comgr_iterate_symbols(data, visit, nullptr);
}

void iterate_map(Node map) {
  auto visit = [](Node key, Node value, void *) {
    script->keep(key);
    script->keep(value);
    call_from_callback();
    return AMD_COMGR_STATUS_SUCCESS;
  };
  amd_comgr_iterate_map_metadata(map, visit, nullptr);
}

void map_name_expression(Data data, const char *expression, size_t *size, char *name) {
  amd_comgr_map_name_expression_to_symbol_name(data, size, const_cast<char *>(expression), name);
}

void create_symbolizer(Data data, amd_comgr_symbolizer_info_t *info) {
  auto print_symbol = [](const char *, void *) {};
  amd_comgr_create_symbolizer_info(data, print_symbol, info);
}

void create_disassembler(const char *isa, amd_comgr_disassembly_info_t *info) {
  auto read_memory = [](uint64_t, char *, uint64_t, void *) { return uint64_t(0); };
  auto print_instruction = [](const char *, void *) {};
  auto print_address = [](uint64_t, void *) {};
  amd_comgr_create_disassembly_info(isa, read_memory, print_instruction, print_address, info);
}

} // namespace comgr

namespace olk {

// The handle's place, or null where the script chose a null pointer.
olk_binary_t *handle_of(Binary *binary) { return binary ? &binary->handle : nullptr; }

void open_path(const char *path, Binary *binary) { olk_open_path(path, handle_of(binary)); }

void open_memory(Content content, Binary *binary) {
  olk_open_memory(content.bytes, content.size, handle_of(binary));
}

olk_status_t close_binary(Binary binary) { return olk_close(binary.handle); }

void count_entries(Binary binary, size_t *count) { olk_entry_count(binary.handle, count); }

void read_entry(Binary binary, size_t index, size_t *size, void *buffer) {
  olk_read_entry(binary.handle, index, buffer, size);
}

void entry_metadata(Binary binary, size_t index, size_t *size, char *json) {
  olk_entry_metadata(binary.handle, index, json, size);
}

void select_entry(Binary binary, size_t bundle, const char *target, size_t *index) {
  olk_select_entry(binary.handle, bundle, target, index);
}

// Passes a struct that may be shorter or longer than this version's, and that says so.
void get_entry(Binary binary, size_t index, size_t fields_size) {
  constexpr size_t PAST_ALL_FIELDS = 100;
  size_t struct_size = sizeof(size_t) + fields_size % PAST_ALL_FIELDS;
  void *entry = script->allocate(struct_size);
  std::memcpy(entry, &struct_size, sizeof struct_size);
  olk_get_entry(binary.handle, index, static_cast<olk_entry_t *>(entry));

  const char *key;
  olk_entry_kpack_key(binary.handle, index, &key);
}

} // namespace olk

namespace ol {

using Device = ol_device_handle_t;
using Queue = ol_queue_handle_t;

// What `olMemAlloc` gave, freed or not. It has a `handle`, so the script keeps a pool of them.
struct Address {
  uint64_t handle;

  void *pointer() const { return reinterpret_cast<void *>(handle); }
};

// Queued work may outlast a call, so it reads and writes these, which are never freed.
constexpr size_t BUFFER_SIZE = 8192;
char source[BUFFER_SIZE];
char destination[BUFFER_SIZE];

void iterate_devices() {
  auto visit = [](Device device, void *) {
    ol_platform_handle_t platform{};
    olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform);
    script->keep(device);
    script->keep(platform);
    call_from_callback();
    return true;
  };
  olIterateDevices(visit, nullptr);
}

void load_host_image(Device device, ol_program_handle_t *program) {
  static const std::string image = read_file(HOST_IMAGE);
  olCreateProgram(device, image.data(), image.size(), program);
}

// Makes all that a launch needs. Chance alone takes minutes to get that far.
void prepare_launch() {
  auto prepare = [](Device device, void *) {
    script->keep(device);
    Queue queue{};
    olCreateQueue(device, &queue);
    script->keep(queue);
    ol_program_handle_t program{};
    load_host_image(device, &program);
    script->keep(program);
    for (auto name : {"plain", "grid"}) {
      ol_symbol_handle_t kernel{};
      olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel);
      script->keep(kernel);
    }
    return true;
  };
  olInit();
  olIterateDevices(prepare, nullptr);
}

void allocate(Device device, ol_alloc_type_t type, size_t size, Address *address) {
  olMemAlloc(device, type, size, reinterpret_cast<void **>(address));
}

void release(Address address) { olMemFree(address.pointer()); }

void memory_info(Address address, ol_mem_info_t name, size_t size, void *value) {
  olGetMemInfo(address.pointer(), name, size, value);
}

void memory_info_size(Address address, ol_mem_info_t name, size_t *size) {
  olGetMemInfoSize(address.pointer(), name, size);
}

void pin(Device device, bool is_source, size_t size, uint32_t flags, void **pinned) {
  olMemRegister(device, is_source ? source : destination, size % BUFFER_SIZE, flags, pinned);
}

void unpin(Device device, bool is_source) {
  olMemUnregister(device, is_source ? source : destination);
}

void copy(Queue queue, Device to, Device from, size_t size) {
  olMemcpy(queue, destination, to, source, from, size % BUFFER_SIZE);
}

void fill(Queue queue, size_t pattern_size, size_t size) {
  olMemFill(queue, destination, pattern_size % BUFFER_SIZE, source, size % BUFFER_SIZE);
}

void create_program(Device device, Content content, ol_program_handle_t *program) {
  olCreateProgram(device, content.bytes, content.size, program);
}

void check_binary(Device device, Content content, bool *is_valid) {
  olIsValidBinary(device, content.bytes, content.size, is_valid);
}

// The function waits for the queue that is running it, which must not hang.
void launch_host_function(Queue queue) {
  auto wait_for_own_queue = [](void *queue) { olSyncQueue(static_cast<Queue>(queue)); };
  olLaunchHostFunction(queue, wait_for_own_queue, queue);
}

void wait_for_events(Queue queue, ol_event_handle_t first, ol_event_handle_t second, size_t count) {
  ol_event_handle_t events[] = {first, second};
  olWaitEvents(queue, events, at_most_two(count));
}

void launch_kernel(Queue queue, Device device, ol_symbol_handle_t kernel, size_t arguments_size,
                   uint32_t groups, uint32_t items, size_t shared_memory) {
  // A valid launch of billions of groups would look like a hang.
  constexpr uint32_t GROUP_LIMIT = 64;
  ol_kernel_launch_size_args_t grid{
      1, {groups % GROUP_LIMIT, 1, 1}, {items, items, 1}, shared_memory};
  olLaunchKernel(queue, device, kernel, source, arguments_size % BUFFER_SIZE, &grid);
}

} // namespace ol

// Calls a function with arguments from the script.
template <auto Function> static void call() { script->call(Function); }

// A script's byte picks one of these.
static void (*const CALLS[])() = {
    call<comgr::set_data>,
    call<comgr::add_new_data>,
    call<comgr::set_file_slice>,
    call<comgr::set_list>,
    call<comgr::unbundle>,
    call<comgr::look_up>,
    call<comgr::iterate_symbols>,
    call<comgr::iterate_map>,
    call<comgr::map_name_expression>,
    call<comgr::create_symbolizer>,
    call<comgr::create_disassembler>,
    call<amd_comgr_do_action>,
    call<amd_comgr_create_action_info>,
    call<amd_comgr_destroy_action_info>,
    call<amd_comgr_action_info_set_isa_name>,
    call<amd_comgr_action_info_get_isa_name>,
    call<amd_comgr_action_info_set_language>,
    call<amd_comgr_action_info_get_language>,
    call<amd_comgr_action_info_get_option_list_count>,
    call<amd_comgr_action_info_get_option_list_item>,
    call<amd_comgr_action_info_get_bundle_entry_id_count>,
    call<amd_comgr_action_info_get_bundle_entry_id>,
    call<amd_comgr_action_info_get_block_sizes_count>,
    call<amd_comgr_action_info_get_package_entry_id_count>,
    call<amd_comgr_action_info_set_vfs>,
    call<amd_comgr_action_info_set_device_lib_linking>,
    call<amd_comgr_action_info_set_working_directory_path>,
    call<amd_comgr_action_info_get_working_directory_path>,
    call<amd_comgr_action_info_set_logging>,
    call<amd_comgr_action_info_get_logging>,
    call<amd_comgr_create_data>,
    call<amd_comgr_release_data>,
    call<amd_comgr_get_data_kind>,
    call<amd_comgr_set_data_name>,
    call<amd_comgr_get_data>,
    call<amd_comgr_get_data_name>,
    call<amd_comgr_destroy_disassembly_info>,
    call<amd_comgr_disassemble_instruction>,
    call<amd_comgr_destroy_symbolizer_info>,
    call<amd_comgr_symbolize>,
    call<amd_comgr_get_data_isa_name>,
    call<amd_comgr_symbol_lookup>,
    call<amd_comgr_symbol_get_info>,
    call<amd_comgr_demangle_symbol_name>,
    call<amd_comgr_populate_mangled_names>,
    call<amd_comgr_get_mangled_name>,
    call<amd_comgr_populate_name_expression_map>,
    call<amd_comgr_map_elf_virtual_address_to_code_object_offset>,
    call<amd_comgr_get_version>,
    call<amd_comgr_status_string>,
    call<amd_comgr_get_isa_count>,
    call<amd_comgr_get_isa_name>,
    call<amd_comgr_get_isa_metadata>,
    call<amd_comgr_hotswap_rewrite>,
    call<amd_comgr_get_data_metadata>,
    call<amd_comgr_destroy_metadata>,
    call<amd_comgr_get_metadata_kind>,
    call<amd_comgr_get_metadata_string>,
    call<amd_comgr_get_metadata_map_size>,
    call<amd_comgr_metadata_lookup>,
    call<amd_comgr_get_metadata_list_size>,
    call<amd_comgr_index_list_metadata>,
    call<amd_comgr_create_data_set>,
    call<amd_comgr_destroy_data_set>,
    call<amd_comgr_data_set_add>,
    call<amd_comgr_data_set_remove>,
    call<amd_comgr_action_data_count>,
    call<amd_comgr_action_data_get_data>,
    call<olk::open_path>,
    call<olk::open_memory>,
    call<olk::close_binary>,
    call<olk::count_entries>,
    call<olk::read_entry>,
    call<olk::entry_metadata>,
    call<olk::select_entry>,
    call<olk::get_entry>,
    call<ol::iterate_devices>,
    call<ol::allocate>,
    call<ol::release>,
    call<ol::memory_info>,
    call<ol::memory_info_size>,
    call<ol::pin>,
    call<ol::unpin>,
    call<ol::copy>,
    call<ol::fill>,
    call<ol::create_program>,
    call<ol::load_host_image>,
    call<ol::check_binary>,
    call<ol::launch_host_function>,
    call<ol::wait_for_events>,
    call<ol::launch_kernel>,
    call<olInit>,
    call<olShutDown>,
    call<olGetPlatformInfo>,
    call<olGetPlatformInfoSize>,
    call<olGetDeviceInfo>,
    call<olGetDeviceInfoSize>,
    call<olDestroyProgram>,
    call<olGetSymbol>,
    call<olCalculateOptimalOccupancy>,
    call<olGetSymbolInfo>,
    call<olGetSymbolInfoSize>,
    call<olCreateQueue>,
    call<olDestroyQueue>,
    call<olSyncQueue>,
    call<olCreateEvent>,
    call<olDestroyEvent>,
    call<olSyncEvent>,
    call<olGetQueueInfo>,
    call<olGetQueueInfoSize>,
    call<olGetEventInfo>,
    call<olGetEventInfoSize>,
    call<ol::prepare_launch>,
};

static void make_one_call() { CALLS[script->byte() % std::size(CALLS)](); }

// Destroys each handle until that fails, since a data object has a reference for each time that it
// was handed out. Success is 0 in both COMGR's API and ours.
template <typename Handle, typename Status> static void destroy_all(Status (*destroy)(Handle)) {
  for (uint64_t handle : script->handles<Handle>()) {
    while (handle != 0 && destroy(Handle{handle}) == 0) {
    }
  }
}

// Runs one script, and then frees all that it made, so that whatever remains is a leak.
extern "C" void make_calls(const uint8_t *bytes, size_t size) {
  // AMD's COMGR is kept out, unless the user has named one.
  setenv("OFFLOADKIT_VENDOR_COMGR", "", /*overwrite=*/0);
  Script current(bytes, size);
  script = &current;
  while (script->has_more())
    make_one_call();

  destroy_all(amd_comgr_destroy_data_set);
  destroy_all(amd_comgr_destroy_action_info);
  destroy_all(amd_comgr_destroy_metadata);
  destroy_all(amd_comgr_release_data);
  destroy_all(olk::close_binary);
  // Each olInit needs its own olShutDown.
  while (olShutDown() == OL_SUCCESS) {
  }
}
