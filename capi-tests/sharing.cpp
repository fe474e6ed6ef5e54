// Threads that use the same objects at once: sharing FIXTURES LARGE PROGRAM STALLING [--list |
// CASE...]
//
// LARGE is a compressed bundle whose entry number N is megabytes of the byte N + 1. PROGRAM is
// forks/numbered.c with the number 1, and STALLING is forks/stalling.c. The vendor's COMGR is to be
// comgr/vendor_double.cpp.
//
// Handles pass between threads in relaxed atomics, so that only the library orders their work.
#include <dlfcn.h>
#include <offloadkit.h>

#include <atomic>
#include <functional>
#include <future>
#include <thread>

#include "cases.h"
#include "comgr/code_object.h"
#include "ol/client.h"

constexpr int THREAD_COUNT = 4;
constexpr int ROUNDS = 20;
constexpr auto RELAXED = std::memory_order_relaxed;
// It only ends a case that has deadlocked.
constexpr unsigned TIME_LIMIT_SECONDS = 60;
// Lets another thread get as far as it can. A case passes even if that is too short.
constexpr std::chrono::milliseconds HEAD_START(200);

static Text fixtures;
static Text large_bundle_path;
static Text program_image;
static Text stalling_path;

// Calls `work(number)` on each of several threads, round after round.
template <typename Work> static void on_threads(Work work, int rounds = ROUNDS) {
  std::vector<std::thread> threads;
  for (int number = 0; number < THREAD_COUNT; number++) {
    threads.emplace_back([=] {
      for (int round = 0; round < rounds; round++) {
        work(number);
      }
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
}

static ol_program_handle_t create_program() {
  ol_program_handle_t program;
  OK(olCreateProgram(host_device(), program_image.data(), program_image.size(), &program));
  return program;
}

static ol_queue_handle_t create_queue() {
  ol_queue_handle_t queue;
  OK(olCreateQueue(host_device(), &queue));
  return queue;
}

static ol_symbol_handle_t find_kernel(ol_program_handle_t program) {
  ol_symbol_handle_t kernel;
  OK(olGetSymbol(program, "get_number", OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

static void do_nothing(void *) {}

CASE(data_is_read_while_its_content_is_replaced) {
  Text code = read_file(fixtures + "/gfx1100.co");
  Owned shared(KIND(EXECUTABLE), code);
  Text expected_symbols = symbols(shared);
  on_threads([&](int) {
    OK(amd_comgr_set_data(shared, code.size(), code.data()));
    CHECK(content(shared) == code);
    CHECK(symbols(shared) == expected_symbols);
    size_t count;
    OK(amd_comgr_populate_mangled_names(shared, &count));
    CHECK(count > 0);
  });
}

CASE(nodes_that_are_lent_to_a_callback_can_be_read_by_other_threads) {
  Node root;
  OK(amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), read_file(fixtures + "/gfx1100.co")),
                                 &root));
  auto read_everywhere = [](Node, Node value, void *) {
    Text expected = tree(value);
    on_threads([&](int) { CHECK(tree(value) == expected); });
    return AMD_COMGR_STATUS_SUCCESS;
  };
  OK(amd_comgr_iterate_map_metadata(root, read_everywhere, nullptr));
  OK(amd_comgr_destroy_metadata(root));
}

CASE(threads_run_one_action_into_one_set) {
  Text code = read_file(fixtures + "/gfx1100.co");
  Action action;
  Owned bundle(KIND(OBJ_BUNDLE), read_file(fixtures + "/sample.hipfb"));
  on_threads([&](int) {
    OK(amd_comgr_data_set_add(action.input, bundle));
    action.ask_for({"hipv4-" + AMD + "gfx1100"});
    OK(action.run(AMD_COMGR_ACTION_UNBUNDLE));
  });
  std::vector<Output> outputs = action.outputs(KIND(EXECUTABLE));
  CHECK(outputs.size() == THREAD_COUNT * ROUNDS);
  for (const Output &output : outputs) {
    CHECK(output.content == code);
  }
}

CASE(threads_load_the_vendors_library_and_fill_the_cache_together) {
  Owned source(KIND(SOURCE), "kernel void nothing() {}", "kernel.cl");
  on_threads([&](int number) {
    Text isa_name = AMD + (number % 2 == 0 ? "gfx90a" : "gfx1100");
    Action action;
    OK(amd_comgr_action_info_set_isa_name(action.info, isa_name.c_str()));
    OK(amd_comgr_action_info_set_language(action.info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
    OK(amd_comgr_data_set_add(action.input, source));
    OK(action.run(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC));
    CHECK(contains(action.outputs(KIND(EXECUTABLE)).at(0).content, isa_name));
  });
}

// The entries are so large that their pages pass from thread to thread through the pool.
CASE(a_binary_is_read_while_it_is_closed) {
  auto open = [] {
    olk_binary_t binary;
    CHECK(olk_open_path(large_bundle_path.c_str(), &binary) == OLK_SUCCESS);
    return binary;
  };
  std::atomic<olk_binary_t> shared = open();
  size_t count;
  CHECK(olk_entry_count(shared, &count) == OLK_SUCCESS);
  size_t entry_size;
  CHECK(olk_read_entry(shared, 0, nullptr, &entry_size) == OLK_SUCCESS);

  on_threads([&](int number) {
    size_t index = number % count;
    Text entry(entry_size, '\0');
    size_t size = entry.size();
    olk_status_t status = olk_read_entry(shared.load(RELAXED), index, entry.data(), &size);
    if (status != OLK_INVALID_ARGUMENT) {
      CHECK(status == OLK_SUCCESS);
      CHECK(entry == Text(entry_size, char(index + 1)));
    }
    if (number == 0) {
      CHECK(olk_close(shared.exchange(open(), RELAXED)) == OLK_SUCCESS);
    }
  });
  CHECK(olk_close(shared) == OLK_SUCCESS);
}

CASE(a_queue_and_a_program_are_used_while_they_are_destroyed) {
  OK(olInit());
  std::atomic<ol_queue_handle_t> shared_queue = create_queue();
  std::atomic<ol_program_handle_t> shared_program = create_program();
  std::vector<int> results(THREAD_COUNT * ROUNDS);
  std::atomic<size_t> next_result = 0;
  std::atomic<int> launch_count = 0;

  on_threads([&](int) {
    int *result = &results[next_result.fetch_add(1, RELAXED)];
    ol_kernel_launch_size_args_t size = line_of(1, 1);
    ol_symbol_handle_t kernel;
    // Either call is refused if another thread has just destroyed its object.
    if (!olGetSymbol(shared_program.load(RELAXED), "get_number", OL_SYMBOL_KIND_KERNEL, &kernel) &&
        !olLaunchKernel(shared_queue.load(RELAXED), host_device(), kernel, &result, sizeof result,
                        &size)) {
      launch_count.fetch_add(1, RELAXED);
    }
    OK(olDestroyProgram(shared_program.exchange(create_program(), RELAXED)));
    OK(olDestroyQueue(shared_queue.exchange(create_queue(), RELAXED)));
  });

  OK(olShutDown());
  CHECK(launch_count > 0);
  CHECK(std::count(results.begin(), results.end(), 1) == launch_count);
}

// Nobody keeps the runtime up, so one thread's start may meet another's last shutdown.
CASE(threads_start_and_stop_the_runtime) {
  on_threads([](int number) {
    OK(olInit());
    ol_queue_handle_t queue = create_queue();
    void *block;
    OK(olMemAlloc(host_device(), OL_ALLOC_TYPE_HOST, sizeof number, &block));
    OK(olMemFill(queue, block, sizeof number, &number, sizeof number));
    OK(olSyncQueue(queue));
    CHECK(*static_cast<int *>(block) == number);
    OK(olShutDown());
  });
}

// A destructor of a host function's thread-local variable runs as its queue's thread ends.
struct SlowToEnd {
  static inline std::promise<void> has_begun;
  static inline std::promise<void> may_finish;

  ~SlowToEnd() {
    has_begun.set_value();
    may_finish.get_future().wait();
  }
};

CASE(a_new_queue_does_not_wait_for_the_thread_of_a_destroyed_one) {
  alarm(TIME_LIMIT_SECONDS);
  OK(olInit());
  ol_queue_handle_t destroyed = create_queue();
  OK(olLaunchHostFunction(destroyed, [](void *) { thread_local SlowToEnd variable; }, nullptr));
  OK(olDestroyQueue(destroyed));
  SlowToEnd::has_begun.get_future().wait();

  ol_queue_handle_t queue = create_queue();
  OK(olLaunchHostFunction(queue, do_nothing, nullptr));
  OK(olSyncQueue(queue));
  SlowToEnd::may_finish.set_value();
  OK(olShutDown());
}

static std::function<void()> in_constructor;

extern "C" void stall() { in_constructor(); }

// Looking a kernel up takes the loader's lock, which `dlopen` holds while a constructor runs.
CASE(a_constructor_can_look_up_a_kernel_that_another_thread_is_looking_up) {
  alarm(TIME_LIMIT_SECONDS);
  OK(olInit());
  ol_program_handle_t program = create_program();
  std::promise<void> constructing;
  std::future<ol_symbol_handle_t> found_by_thread = std::async(std::launch::async, [&] {
    constructing.get_future().wait();
    return find_kernel(program);
  });

  ol_symbol_handle_t found_by_constructor = nullptr;
  in_constructor = [&] {
    constructing.set_value();
    std::this_thread::sleep_for(HEAD_START);
    found_by_constructor = find_kernel(program);
  };
  CHECK(dlopen(stalling_path.c_str(), RTLD_NOW));
  CHECK(found_by_thread.get() == found_by_constructor);
  OK(olShutDown());
}

int main(int argc, char **argv) {
  CommandLine command_line(argc, argv, "FIXTURES LARGE PROGRAM STALLING");
  fixtures = command_line.take_operand();
  large_bundle_path = command_line.take_operand();
  program_image = read_file(command_line.take_operand());
  stalling_path = command_line.take_operand();
  return run_cases(command_line) ? EXIT_SUCCESS : EXIT_FAILURE;
}
