// Two visits on one thread, of which the first to start is the first to end: fibers CODE_OBJECT
#include <ucontext.h>

#include "client.h"

static ucontext_t first, second;
static Text code;

struct Visit {
  ucontext_t *own, *other;
  Node first_key;
  Text keys;

  // Gives way to the other fiber once, while the first key is lent.
  void run() {
    auto callback = [](Node key, Node, void *data) {
      Visit &visit = *static_cast<Visit *>(data);
      if (visit.keys.empty()) {
        visit.first_key = key;
        CHECK(swapcontext(visit.own, visit.other) == 0);
      }
      visit.keys += tree(key);
      return AMD_COMGR_STATUS_SUCCESS;
    };
    Node root;
    OK(amd_comgr_get_data_metadata(Owned(KIND(EXECUTABLE), code), &root));
    OK(amd_comgr_iterate_map_metadata(root, callback, this));
    OK(amd_comgr_destroy_metadata(root));
  }
};

static Visit visits[] = {{&first, &second, {}, {}}, {&second, &first, {}, {}}};

int main(int, char **argv) {
  code = read_file(argv[1]);
  std::vector<char> stack(1 << 20);
  CHECK(getcontext(&second) == 0);
  second.uc_stack.ss_sp = stack.data(), second.uc_stack.ss_size = stack.size(),
  second.uc_link = &first;
  makecontext(&second, [] { visits[1].run(); }, 0);
  visits[0].run();
  CHECK(swapcontext(&first, &second) == 0);
  for (Visit &visit : visits)
    std::printf("%s %s\n", visit.keys.c_str(), FETCH(get_metadata_string, visit.first_key).c_str());
}
