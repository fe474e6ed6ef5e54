// Turns a fuzzer's bytes into arguments, by their types. Pointers keep the headers' contract; all
// else may be anything.
#pragma once

#include <amd_comgr/amd_comgr.h>
#include <offload/OffloadAPI.h>
#include <offloadkit.h>

#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <tuple>
#include <typeindex>
#include <vector>

#include "../../capi-tests/check.h"

// Stands for `olk_binary_t`, which is a mere integer.
struct Binary {
  uint64_t handle;
};

// A fixture, perhaps cut or damaged.
struct Content {
  const char *bytes;
  size_t size;
};

template <typename T, typename = void> constexpr bool is_handle = false;
template <typename T> constexpr bool is_handle<T, std::void_t<decltype(T::handle)>> = true;
template <> inline constexpr bool is_handle<ol_platform_handle_t> = true;
template <> inline constexpr bool is_handle<ol_device_handle_t> = true;
template <> inline constexpr bool is_handle<ol_queue_handle_t> = true;
template <> inline constexpr bool is_handle<ol_event_handle_t> = true;
template <> inline constexpr bool is_handle<ol_program_handle_t> = true;
template <> inline constexpr bool is_handle<ol_symbol_handle_t> = true;

class Script {
public:
  Script(const uint8_t *bytes, size_t size) : at(bytes), end(bytes + size) {}

  bool has_more() const { return at < end; }
  uint8_t byte() { return has_more() ? *at++ : 0; }

  // Every handle of a type that was ever given out, the dead ones too.
  template <typename T> std::deque<uint64_t> &handles() { return pools[typeid(T)]; }

  template <typename T> void keep(T handle) {
    std::memcpy(&handles<T>().emplace_back(), &handle, sizeof handle);
  }

  template <typename Result, typename... Parameters> void call(Result (*function)(Parameters...)) {
    room = LARGE;
    // Braces evaluate from left to right, so a size comes before its buffer.
    std::apply(function, std::tuple<Parameters...>{next<Parameters>()...});
  }

  template <typename T> T next() {
    using Pointee = std::remove_pointer_t<T>;
    uint8_t choice = byte();
    if constexpr (is_handle<T>)
      return from_bits<T>(handle(handles<T>(), choice));
    else if constexpr (std::is_enum_v<T>)
      return from_bits<T>(choice == 255 ? ~0u : choice % 32u);
    else if constexpr (std::is_same_v<T, bool>)
      return choice & 1;
    else if constexpr (std::is_integral_v<T>)
      return room = choice<128 ? choice % 8 : choice<250 ? (choice - 128) * 67 : ~uint64_t(0)>>(
                        choice - 250) *
                    3;
    else if constexpr (std::is_same_v<T, Content>)
      return content(choice);
    else if (choice == 255)
      return nullptr;
    else if constexpr (std::is_same_v<T, const char *>)
      return word(choice);
    else if constexpr (is_handle<Pointee>)
      return reinterpret_cast<T>(&handles<Pointee>().emplace_back());
    else if constexpr (std::is_same_v<T, size_t *>)
      return new (allocate(sizeof(size_t)))
          size_t(room = choice < 128 ? choice : (choice - 128) * 500);
    else if constexpr (std::is_same_v<T, char *> || std::is_same_v<T, void *>)
      return static_cast<T>(allocate(std::min(room, LARGE)));
    else
      return static_cast<T>(allocate(sizeof(Pointee)));
  }

  // Of just this size, so that a sanitizer sees any write past it. It lasts as long as the script.
  void *allocate(size_t size) { return blocks.emplace_back(new char[size]()).get(); }

private:
  static constexpr size_t LARGE = 1 << 16;

  template <typename T, typename Bits> static T from_bits(Bits bits) {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  uint64_t handle(const std::deque<uint64_t> &own, uint8_t choice) {
    auto recent = [](const std::deque<uint64_t> &pool, size_t age) {
      return pool.empty() ? 0 : pool.rbegin()[age % pool.size()];
    };
    if (choice < 240)
      return recent(own, choice);
    if (choice < 250)
      return recent(std::next(pools.begin(), choice % pools.size())->second, byte());
    return choice == 250 ? 0 : recent(own, 0) ^ uint64_t(1) << byte() % 64;
  }

  static const char *word(uint8_t choice) {
    static const char *const words[] = {"",
                                        "a.b/\x1b\xff",
                                        "gfx1100",
                                        "gfx90a:xnack-",
                                        "gfx906:",
                                        "amdgcn-amd-amdhsa--gfx1100",
                                        "amdgcn-amd-amdhsa--gfx90a:xnack+",
                                        "hipv4-amdgcn-amd-amdhsa--gfx1100",
                                        "hip-amdgcn-amd-amdhsa-gfx906",
                                        "host-x86_64-unknown-linux-gnu",
                                        "amdhsa.kernels",
                                        "amdhsa.printf",
                                        ".args",
                                        ".name",
                                        "mirror",
                                        "plain",
                                        "grid",
                                        "global",
                                        FIXTURES "sample.hipfb",
                                        FIXTURES "gnu.a",
                                        FIXTURES};
    return words[choice % std::size(words)];
  }

  Content content(uint8_t choice) {
    static const auto &files = *[] {
      auto files = new std::vector<std::string>{"_Z1fIiEvT_"};
      for (auto name : {"sample.hipfb", "plain.hipfb", "gfx1100.co", "merged.co", "gfx906.o",
                        "gfx906.bc", "tiny.o", "gnu.a", "offload-v2.bin"})
        files->push_back(read_file(FIXTURES + std::string(name)));
      return files;
    }();
    const std::string &file = files[choice % files.size()];
    auto position = [&] {
      size_t high = byte();
      return (high << 8 | byte()) % file.size();
    };
    size_t size = choice < 224 ? file.size() : position();
    char *copy = static_cast<char *>(std::memcpy(allocate(size), file.data(), size));
    if (choice >= 128 && choice < 224)
      copy[position()] = byte();
    return {copy, size};
  }

  const uint8_t *at, *end;
  // The last size that was passed in this call.
  size_t room = LARGE;
  std::map<std::type_index, std::deque<uint64_t>> pools;
  std::vector<std::unique_ptr<char[]>> blocks;
};
