// Prints what each of hipRTC's functions answers, so that two libraries can be compared.
//
// The last two lines say whose functions those were, and whether LLVM has been loaded.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <unistd.h>

#include <functional>
#include <iostream>
#include <vector>

#include "../check.h"

using Text = std::string;
using Options = std::vector<const char *>;

constexpr char TARGET[] = "--offload-arch=gfx90a";
constexpr char SCALE[] =
    "#include \"factor.h\"\n"
    "template <typename T> __global__ void scale(T *p) { p[threadIdx.x] *= FACTOR; }\n"
    "__global__ void plain() {}\n"
    "__device__ int variable;";
constexpr char CALLER[] = "__device__ int twice(int);\n"
                          "extern \"C\" __global__ void call(int *p) { *p = twice(*p); }";
constexpr char CALLEE[] = "__device__ int twice(int x) { return 2 * x; }";

#define SHOW(...) (std::cout << #__VA_ARGS__ << " = " << (__VA_ARGS__) << "\n")

static Text digest(const Text &bytes) {
  return std::to_string(bytes.size()) + "#" + std::to_string(std::hash<Text>()(bytes));
}

struct Program {
  hiprtcProgram handle;

  explicit Program(const char *source) {
    const char *header = "#define FACTOR 3";
    const char *header_name = "factor.h";
    CHECK(hiprtcCreateProgram(&handle, source, "k.hip", 1, &header, &header_name) ==
          HIPRTC_SUCCESS);
  }
  Program(const Program &) = delete;
  ~Program() { CHECK(hiprtcDestroyProgram(&handle) == HIPRTC_SUCCESS); }

  hiprtcResult compile(Options options) {
    return hiprtcCompileProgram(handle, options.size(), options.data());
  }

  template <typename GetSize, typename Get> Text fetch(GetSize get_size, Get get) {
    size_t size = 0;
    hiprtcResult status = get_size(handle, &size);
    if (status != HIPRTC_SUCCESS) {
      return hiprtcGetErrorString(status);
    }
    // One byte more, which must be left alone.
    Text bytes(size + 1, '?');
    CHECK(get(handle, bytes.data()) == HIPRTC_SUCCESS);
    CHECK(bytes.back() == '?');
    return bytes.substr(0, size);
  }

  Text code() { return fetch(hiprtcGetCodeSize, hiprtcGetCode); }
  Text bitcode() { return fetch(hiprtcGetBitcodeSize, hiprtcGetBitcode); }
  Text log() { return fetch(hiprtcGetProgramLogSize, hiprtcGetProgramLog); }

  Text lowered(const char *expression) {
    const char *name;
    hiprtcResult status = hiprtcGetLoweredName(handle, expression, &name);
    return status == HIPRTC_SUCCESS ? name : hiprtcGetErrorString(status);
  }

  void show_products() {
    SHOW(digest(code()));
    // hipRTC 6.4 puts a temporary path in it. The links below show that it is the same code.
    SHOW(bitcode().size());
    SHOW(log());
  }
};

static void show_constants() {
  constexpr int LAST_STATUS = 101;
  for (int status = 0; status <= LAST_STATUS; status++) {
    const char *name = hiprtcGetErrorString(hiprtcResult(status));
    std::cout << (name ? name : "-") << " ";
  }
  int major;
  int minor;
  SHOW(hiprtcVersion(&major, &minor));
  SHOW(major);
  SHOW(minor);
  SHOW(hiprtcVersion(&major, nullptr));
}

static void show_refusals() {
  hiprtcProgram handle = nullptr;
  const char *empty = "";
  const char *text = "text";
  SHOW(hiprtcDestroyProgram(&handle));
  SHOW(hiprtcDestroyProgram(nullptr));
  SHOW(hiprtcCreateProgram(nullptr, text, text, 0, nullptr, nullptr));
  SHOW(hiprtcCreateProgram(&handle, empty, text, 0, nullptr, nullptr));
  SHOW(hiprtcCreateProgram(&handle, text, text, -1, &text, &text));
  SHOW(hiprtcCreateProgram(&handle, text, text, 1, nullptr, &text));
  SHOW(hiprtcCreateProgram(&handle, text, text, 1, &empty, &text));
  SHOW(hiprtcCreateProgram(&handle, text, text, 1, &text, &empty));
  SHOW(hiprtcCreateProgram(&handle, CALLEE, nullptr, 0, nullptr, nullptr));
  SHOW(hiprtcAddNameExpression(handle, nullptr));
  SHOW(hiprtcAddNameExpression(handle, empty));
  SHOW(hiprtcGetLoweredName(handle, nullptr, &text));
  SHOW(hiprtcGetLoweredName(handle, text, nullptr));
  SHOW(hiprtcGetCodeSize(handle, nullptr));
  SHOW(hiprtcGetCode(handle, nullptr));
  SHOW(hiprtcGetProgramLogSize(handle, nullptr));
  SHOW(hiprtcGetProgramLog(handle, nullptr));
  SHOW(hiprtcGetBitcodeSize(handle, nullptr));
  SHOW(hiprtcGetBitcode(handle, nullptr));
  SHOW(hiprtcCompileProgram(handle, 0, nullptr));
  SHOW(hiprtcDestroyProgram(&handle));
  SHOW(handle == nullptr);
}

static void show_compile(Options options, std::vector<const char *> expressions) {
  Program program(SCALE);
  for (const char *expression : expressions) {
    SHOW(hiprtcAddNameExpression(program.handle, expression));
    SHOW(program.lowered(expression));
  }
  program.show_products();
  SHOW(program.compile(options));
  // With several, hipRTC 6.4's code differs from one run to the next.
  if (expressions.size() == 1) {
    program.show_products();
  }
  for (const char *expression :
       {"scale<float>", "&scale<float>", "plain", "variable", "scale<int>"}) {
    SHOW(program.lowered(expression));
  }
}

static void show_failures() {
  Program faulty("#warning careful\n__global__ void k() { int x = 1 }");
  SHOW(faulty.compile({TARGET}));
  faulty.show_products();
  SHOW(faulty.compile({TARGET}));
  faulty.show_products();

  Program twice(SCALE);
  SHOW(twice.compile({TARGET, "-fno-such-option"}));
  SHOW(twice.compile({TARGET}));
  twice.show_products();
}

static void show_header_from_the_present_folder() {
  std::ofstream("near.h") << "#define NEAR 5";
  Program program("#include <near.h>\n__global__ void k(int *p) { *p = NEAR; }");
  SHOW(program.compile({TARGET, "-I."}));
  program.show_products();
}

static Text bitcode_of(const char *source) {
  Program program(source);
  CHECK(program.compile({"-fgpu-rdc"}) == HIPRTC_SUCCESS);
  return program.bitcode();
}

static void show_completion(hiprtcLinkState link) {
  void *code = nullptr;
  size_t size = 0;
  SHOW(hiprtcLinkComplete(link, nullptr, &size));
  SHOW(hiprtcLinkComplete(link, &code, &size));
  SHOW(digest(Text(static_cast<char *>(code), size)));
  SHOW(hiprtcLinkDestroy(link));
  SHOW(hiprtcLinkDestroy(link));
}

static void show_link(Options arguments) {
  constexpr hiprtcJITInputType BITCODE = HIPRTC_JIT_INPUT_LLVM_BITCODE;
  Text caller = bitcode_of(CALLER);
  std::ofstream("callee.bc") << bitcode_of(CALLEE);

  hiprtcJIT_option options[] = {HIPRTC_JIT_IR_TO_ISA_OPT_EXT, HIPRTC_JIT_IR_TO_ISA_OPT_COUNT_EXT,
                                HIPRTC_JIT_OPTIMIZATION_LEVEL};
  void *values[] = {arguments.data(), reinterpret_cast<void *>(arguments.size()),
                    reinterpret_cast<void *>(1)};
  hiprtcLinkState link;
  CHECK(hiprtcLinkCreate(arguments.empty() ? 0 : std::size(options), options, values, &link) ==
        HIPRTC_SUCCESS);
  SHOW(hiprtcLinkAddData(link, HIPRTC_JIT_INPUT_PTX, caller.data(), 1, "a", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddData(link, BITCODE, caller.data(), 0, "a", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddData(link, BITCODE, nullptr, 1, "a", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddFile(link, BITCODE, "absent.bc", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddFile(link, HIPRTC_JIT_INPUT_PTX, "absent.bc", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddData(link, BITCODE, caller.data(), caller.size(), "a", 0, nullptr, nullptr));
  SHOW(hiprtcLinkAddFile(link, BITCODE, "callee.bc", 0, nullptr, nullptr));
  unlink("callee.bc");
  show_completion(link);
}

static void show_link_failures() {
  hiprtcLinkState link = nullptr;
  SHOW(hiprtcLinkCreate(0, nullptr, nullptr, nullptr));
  SHOW(hiprtcLinkCreate(1, nullptr, nullptr, &link));
  char buffer[64] = "";
  for (hiprtcJIT_option option :
       {HIPRTC_JIT_MAX_REGISTERS, HIPRTC_JIT_WALL_TIME, HIPRTC_JIT_ERROR_LOG_BUFFER}) {
    for (void *value : {static_cast<void *>(nullptr), static_cast<void *>(buffer)}) {
      SHOW(hiprtcLinkCreate(1, &option, &value, &link));
    }
  }
  Text junk = "not bitcode";
  SHOW(hiprtcLinkAddData(link, HIPRTC_JIT_INPUT_LLVM_BITCODE, junk.data(), junk.size(), "junk", 0,
                         nullptr, nullptr));
  show_completion(link);
}

static bool has_llvm() {
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return contains(maps.str(), "libLLVM.");
}

int main() {
  // With no target, hipRTC takes the current GPU's.
  CHECK(hipSetDevice(1) == hipSuccess);
  show_constants();
  show_refusals();
  show_compile({TARGET}, {"scale<float>", "&plain", "&variable"});
  show_compile({TARGET}, {"&variable"});
  show_compile({TARGET, "-fgpu-rdc"}, {"&plain"});
  show_compile({"-O1"}, {"scale<float>"});
  show_failures();
  show_header_from_the_present_folder();
  show_link({});
  show_link({"-mllvm", "-inline-threshold=0"});
  show_link_failures();

  // No address has its top bit set, and each handle of OffloadKit's has.
  bool is_ours = reinterpret_cast<intptr_t>(Program(CALLEE).handle) < 0;
  std::cout << "hipRTC: " << (is_ours ? "ours" : "AMD's") << "\n";
  std::cout << "LLVM: " << (has_llvm() ? "loaded" : "absent") << "\n";
}
