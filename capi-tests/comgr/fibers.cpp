// Two visits of a map that overlap on one thread without nesting: fibers CODE_OBJECT
//
// A visit lends handles to its callback. With fibers, the first visit to start can be the first to
// end, and each must still take back its own handles and no others. For each visit this prints the
// keys that it saw, and the answer for its first key once the visit is over.
#include <ucontext.h>

#include "code_object.h"

constexpr size_t STACK_SIZE = 1 << 20;

struct Visit {
  ucontext_t fiber;
  Visit *other;
  Node first_key;
  Text keys;
};

static Text code;
static Visit first;
static Visit second;

static void give_way(Visit &visit) { CHECK(swapcontext(&visit.fiber, &visit.other->fiber) == 0); }

// Gives way to the other fiber once, while the first key is lent.
static amd_comgr_status_t note_key(Node key, Node, void *argument) {
  Visit &visit = *static_cast<Visit *>(argument);
  if (visit.keys.empty()) {
    visit.first_key = key;
    give_way(visit);
  }
  visit.keys += tree(key);
  return AMD_COMGR_STATUS_SUCCESS;
}

static void run(Visit &visit) {
  Node root;
  OK(amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), code), &root));
  OK(amd_comgr_iterate_map_metadata(root, note_key, &visit));
  OK(amd_comgr_destroy_metadata(root));
}

static void print(const Visit &visit) {
  Text late_answer = FETCH(get_metadata_string, visit.first_key);
  std::printf("%s %s\n", visit.keys.c_str(), late_answer.c_str());
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  code = read_file(argv[1]);
  first.other = &second;
  second.other = &first;

  // The first visit runs on this stack, and the second on one of its own.
  std::vector<char> stack(STACK_SIZE);
  CHECK(getcontext(&second.fiber) == 0);
  second.fiber.uc_stack.ss_sp = stack.data();
  second.fiber.uc_stack.ss_size = stack.size();
  second.fiber.uc_link = &first.fiber;
  makecontext(&second.fiber, [] { run(second); }, 0);

  run(first);
  // The second is still in its first callback. Let it finish.
  give_way(first);

  print(first);
  print(second);
}
