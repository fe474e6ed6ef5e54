// Turns a fuzzer's bytes into the arguments of a call, by their types.
//
// Pointers keep the headers' contract: each is null, or has the room that the call is told of.
// Handles, enumerators, sizes and contents may be anything. Each argument starts with one byte,
// its "choice". Low choices give likely values, and high ones give odd values.
#pragma once

#include <amd_comgr/amd_comgr.h>
#include <offload/OffloadAPI.h>
#include <offloadkit.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <typeindex>
#include <vector>

#include "../../capi-tests/check.h"

// Stands for `olk_binary_t`, which is a mere integer and so cannot be told from a size.
struct Binary {
  uint64_t handle;
};

// A fixture, perhaps cut or damaged.
struct Content {
  const char *bytes;
  size_t size;
};

// COMGR's handles are structs with a `handle` field. liboffload's are pointers, so they are listed.
template <typename T, typename = void> constexpr bool is_handle = false;
template <typename T> constexpr bool is_handle<T, std::void_t<decltype(T::handle)>> = true;
template <> inline constexpr bool is_handle<ol_platform_handle_t> = true;
template <> inline constexpr bool is_handle<ol_device_handle_t> = true;
template <> inline constexpr bool is_handle<ol_queue_handle_t> = true;
template <> inline constexpr bool is_handle<ol_event_handle_t> = true;
template <> inline constexpr bool is_handle<ol_program_handle_t> = true;
template <> inline constexpr bool is_handle<ol_symbol_handle_t> = true;

// One input of the fuzzer, with the handles and memory that its calls have gathered.
class Script {
public:
  // Every handle of one type that was ever given out, the dead ones too, oldest first. A deque,
  // since calls write through pointers to its items while it grows.
  using Pool = std::deque<uint64_t>;

  Script(const uint8_t *bytes, size_t size) : at(bytes), end(bytes + size) {}

  bool has_more() const { return at < end; }

  // The next byte, or 0 once the input has ended.
  uint8_t byte() { return has_more() ? *at++ : 0; }

  template <typename Handle> Pool &handles() { return pools[typeid(Handle)]; }

  // Offers a handle to later calls.
  template <typename Handle> void keep(Handle handle) {
    uint64_t &bits = handles<Handle>().emplace_back();
    std::memcpy(&bits, &handle, sizeof handle);
  }

  // Calls a function with arguments from the script.
  template <typename Result, typename... Parameters> void call(Result (*function)(Parameters...)) {
    last_size = LARGEST_BUFFER;
    // Braces evaluate from left to right, so a size is chosen before its buffer.
    std::tuple<Parameters...> arguments{next<Parameters>()...};
    std::apply(function, arguments);
  }

  // Zeros of just this size, so that a sanitizer sees any write past them. They last as long as
  // the script.
  void *allocate(size_t size) { return blocks.emplace_back(new char[size]()).get(); }

private:
  // No answer of the library's is longer.
  static constexpr size_t LARGEST_BUFFER = 1 << 16;
  // The choice that gives a null pointer, or an enumerator with every bit set.
  static constexpr uint8_t LAST_CHOICE = 255;

  template <typename T> T next() {
    uint8_t choice = byte();
    if constexpr (is_handle<T>) {
      return from_bits<T>(handle(handles<T>(), choice));
    } else if constexpr (std::is_enum_v<T>) {
      return from_bits<T>(enumerator(choice));
    } else if constexpr (std::is_same_v<T, bool>) {
      return choice % 2 == 1;
    } else if constexpr (std::is_integral_v<T>) {
      last_size = number(choice);
      return last_size;
    } else if constexpr (std::is_same_v<T, Content>) {
      return content(choice);
    } else {
      return choice == LAST_CHOICE ? nullptr : pointer<T>(choice);
    }
  }

  template <typename T> T pointer(uint8_t choice) {
    using Pointee = std::remove_pointer_t<T>;
    if constexpr (std::is_same_v<T, const char *>) {
      return word(choice);
    } else if constexpr (is_handle<Pointee>) {
      // The call writes its new handle straight into the pool.
      return reinterpret_cast<T>(&handles<Pointee>().emplace_back());
    } else if constexpr (std::is_same_v<T, size_t *>) {
      last_size = capacity(choice);
      return new (allocate(sizeof(size_t))) size_t(last_size);
    } else if constexpr (std::is_same_v<T, char *> || std::is_same_v<T, void *>) {
      return static_cast<T>(allocate(std::min(last_size, LARGEST_BUFFER)));
    } else {
      return static_cast<T>(allocate(sizeof(Pointee)));
    }
  }

  template <typename T, typename Bits> static T from_bits(Bits bits) {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  static uint32_t enumerator(uint8_t choice) {
    constexpr uint32_t PAST_THE_LONGEST_ENUM = 32;
    return choice == LAST_CHOICE ? UINT32_MAX : choice % PAST_THE_LONGEST_ENUM;
  }

  // A size, index or offset: under 8, up to about 8,000, or near the largest there is.
  static uint64_t number(uint8_t choice) {
    constexpr int FIRST_MEDIUM = 128;
    constexpr int FIRST_HUGE = 250;
    // It is odd, so that the numbers have every alignment.
    constexpr int MEDIUM_STEP = 67;
    if (choice < FIRST_MEDIUM)
      return choice % 8;
    if (choice < FIRST_HUGE)
      return (choice - FIRST_MEDIUM) * MEDIUM_STEP;
    return UINT64_MAX >> ((choice - FIRST_HUGE) * 3);
  }

  // The size of a caller's buffer, which is never more than LARGEST_BUFFER.
  static size_t capacity(uint8_t choice) {
    constexpr int FIRST_LARGE = 128;
    constexpr int LARGE_STEP = 500;
    return choice < FIRST_LARGE ? choice : (choice - FIRST_LARGE) * LARGE_STEP;
  }

  // The handle that was given out `age` handles ago, or null if there is none.
  static uint64_t recent(const Pool &pool, size_t age) {
    return pool.empty() ? 0 : pool.rbegin()[age % pool.size()];
  }

  // Mostly a handle of the right type. Otherwise one of any type, null, or one with a wrong bit.
  uint64_t handle(const Pool &own, uint8_t choice) {
    constexpr int FIRST_OF_ANY_TYPE = 240;
    constexpr int NULL_HANDLE = 250;
    if (choice < FIRST_OF_ANY_TYPE)
      return recent(own, choice);
    if (choice < NULL_HANDLE) {
      const Pool &any = std::next(pools.begin(), choice % pools.size())->second;
      return recent(any, byte());
    }
    if (choice == NULL_HANDLE)
      return 0;
    uint64_t wrong_bit = uint64_t(1) << (byte() % 64);
    return recent(own, 0) ^ wrong_bit;
  }

  // A text that means something to some call.
  static const char *word(uint8_t choice) {
    static const char *const words[] = {
        "",
        "a.b/\x1b\xff",
        // Targets, ISA names and entry IDs.
        "gfx1100",
        "gfx90a:xnack-",
        "gfx906:",
        "amdgcn-amd-amdhsa--gfx1100",
        "amdgcn-amd-amdhsa--gfx90a:xnack+",
        "hipv4-amdgcn-amd-amdhsa--gfx1100",
        "hip-amdgcn-amd-amdhsa-gfx906",
        "host-x86_64-unknown-linux-gnu",
        // Metadata keys.
        "amdhsa.kernels",
        "amdhsa.printf",
        ".args",
        ".name",
        // Symbols of the fixtures and of image.c.
        "mirror",
        "plain",
        "grid",
        "global",
        // Paths.
        FIXTURES "sample.hipfb",
        FIXTURES "gnu.a",
        FIXTURES,
    };
    return words[choice % std::size(words)];
  }

  // A mangled name, and a file of each kind.
  static std::vector<std::string> read_samples() {
    std::vector<std::string> samples = {"_Z1fIiEvT_"};
    for (auto name : {"sample.hipfb", "plain.hipfb", "gfx1100.co", "merged.co", "gfx906.o",
                      "gfx906.bc", "tiny.o", "gnu.a", "offload-v2.bin"})
      samples.push_back(read_file(FIXTURES + std::string(name)));
    return samples;
  }

  size_t position_in(const std::string &sample) {
    size_t high = byte();
    size_t low = byte();
    return (high << 8 | low) % sample.size();
  }

  // A copy of a sample: whole, with one byte changed, or cut short.
  Content content(uint8_t choice) {
    constexpr int FIRST_DAMAGED = 128;
    constexpr int FIRST_CUT = 224;
    static const std::vector<std::string> samples = read_samples();
    const std::string &sample = samples[choice % samples.size()];

    bool is_cut = choice >= FIRST_CUT;
    size_t size = is_cut ? position_in(sample) : sample.size();
    char *copy = static_cast<char *>(allocate(size));
    std::memcpy(copy, sample.data(), size);
    if (choice >= FIRST_DAMAGED && !is_cut) {
      uint8_t wrong_byte = byte();
      copy[position_in(sample)] = wrong_byte;
    }
    return {copy, size};
  }

  const uint8_t *at;
  const uint8_t *end;
  // The last size that was chosen for this call, and so the size of its next buffer.
  size_t last_size = LARGEST_BUFFER;
  std::map<std::type_index, Pool> pools;
  std::vector<std::unique_ptr<char[]>> blocks;
};
