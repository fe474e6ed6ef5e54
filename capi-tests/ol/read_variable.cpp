// Loads a file on the host device, and prints an int that it defines: read_variable FILE NAME
#include "client.h"

int main(int argc, char **argv) {
  CHECK(argc == 3);
  std::string image = read_file(argv[1]);
  OK(olInit());
  ol_device_handle_t host = host_device();
  bool is_valid;
  OK(olIsValidBinary(host, image.data(), image.size(), &is_valid));
  ol_program_handle_t program;
  ol_result_t error = olCreateProgram(host, image.data(), image.size(), &program);
  CHECK(is_valid == (error == OL_SUCCESS));
  if (error) {
    std::puts(error->Details);
  } else {
    ol_symbol_handle_t symbol;
    OK(olGetSymbol(program, argv[2], OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
    int *variable = info<int *>(olGetSymbolInfo, symbol, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
    std::printf("%d\n", *variable);
  }
  OK(olShutDown());
}
