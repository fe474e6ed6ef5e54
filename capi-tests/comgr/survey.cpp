// Prints a digest of all that COMGR can parse in each code object: survey FILE...
#include "code_object.h"

int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    Text path = argv[index];
    Text bytes = read_file(path);
    Owned code(KIND(EXECUTABLE), bytes);

    Text line = path;
    line += " " + isa_name_of(bytes);
    line += " " + digest(metadata(bytes));
    line += " " + digest(symbols(code));
    line += " " + digest(mangled_names(code));
    std::puts(line.c_str());
  }
}
