// Prints a digest of all that COMGR can parse in each code object: survey FILE...
#include "client.h"

int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    Text bytes = read_file(argv[index]);
    Owned code(KIND(EXECUTABLE), bytes);
    std::printf("%s %s %s %s %s\n", argv[index], FETCH(get_data_isa_name, code).c_str(),
                digest(metadata(bytes)).c_str(), digest(symbols(code)).c_str(),
                digest(mangled_names(code)).c_str());
  }
}
