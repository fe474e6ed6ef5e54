// Times reading all of one GPU's code from a library: read_entries FILE TARGET
//
// read_entries.py does the same from Python.
#include <offloadkit.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "measure.h"

static void require(olk_status_t status) {
  if (status != OLK_SUCCESS) {
    std::fprintf(stderr, "%s\n", olk_last_error());
    std::exit(EXIT_FAILURE);
  }
}

int main(int, char **argv) {
  olk_binary_t binary;
  require(olk_open_path(argv[1], &binary));
  size_t count;
  require(olk_select_all(binary, argv[2], nullptr, &count));
  std::vector<size_t> indices(count);
  require(olk_select_all(binary, argv[2], indices.data(), &count));

  size_t total = 0;
  double time = seconds([&] {
    for (size_t index : indices) {
      size_t size;
      require(olk_read_entry(binary, index, nullptr, &size));
      std::unique_ptr<char[]> code(new char[size]);
      require(olk_read_entry(binary, index, code.get(), &size));
      total += size;
    }
  });
  report("seconds", time);
  report("bytes", total);
}
