// Checks and file reading, for all the C++ clients.
//
// A check that fails says where and aborts, on whichever thread or in whichever callback it is.
// cases.h builds on that to carry on with the next case.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

// Where a check is, and how it is written there.
struct CheckSite {
  const char *file;
  int line;
  const char *source;
};

[[noreturn]] inline void fail_check(CheckSite site, const std::string &reason = "") {
  std::fprintf(stderr, "%s:%d: failed: %s\n", site.file, site.line, site.source);
  if (!reason.empty()) {
    std::fprintf(stderr, "  %s\n", reason.c_str());
  }
  std::abort();
}

#define CHECK(...)                                                                                 \
  do {                                                                                             \
    if (!(__VA_ARGS__)) {                                                                          \
      fail_check({__FILE__, __LINE__, #__VA_ARGS__});                                              \
    }                                                                                              \
  } while (0)

// Requires a call to succeed. Each API's client.h overloads `check_success` for its kind of status.
#define OK(...) check_success((__VA_ARGS__), {__FILE__, __LINE__, #__VA_ARGS__})

inline bool contains(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

inline std::string read_file(const std::string &path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file.is_open()) {
    fail_check({__FILE__, __LINE__, "read_file"}, "cannot open " + path);
  }
  std::string content(file.tellg(), '\0');
  file.seekg(0);
  file.read(content.data(), content.size());
  return content;
}
