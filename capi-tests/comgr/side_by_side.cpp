// Is linked to the stand-in, and compiles with AMD's COMGR, which it opens too: side_by_side PATH
#include <dlfcn.h>

#include "client.h"

static void *amds_library;

// AMD's function, and not the one that this program is linked to.
#define AMDS(name)                                                                                 \
  reinterpret_cast<decltype(&amd_comgr_##name)>(dlsym(amds_library, "amd_comgr_" #name))

static size_t compile_with_amds() {
  const Text text = "kernel void nothing() {}";
  Data source;
  OK(AMDS(create_data)(KIND(SOURCE), &source));
  OK(AMDS(set_data)(source, text.size(), text.data()));
  OK(AMDS(set_data_name)(source, "nothing.cl"));

  amd_comgr_data_set_t inputs;
  amd_comgr_data_set_t outputs;
  OK(AMDS(create_data_set)(&inputs));
  OK(AMDS(create_data_set)(&outputs));
  OK(AMDS(data_set_add)(inputs, source));

  amd_comgr_action_info_t info;
  OK(AMDS(create_action_info)(&info));
  OK(AMDS(action_info_set_isa_name)(info, (AMD + "gfx90a").c_str()));
  OK(AMDS(action_info_set_language)(info, AMD_COMGR_LANGUAGE_OPENCL_1_2));
  OK(AMDS(do_action)(AMD_COMGR_ACTION_COMPILE_SOURCE_TO_EXECUTABLE, info, inputs, outputs));

  // To answer this, AMD's library goes through its own symbol calls.
  Data executable;
  size_t name_count;
  OK(AMDS(action_data_get_data)(outputs, KIND(EXECUTABLE), 0, &executable));
  OK(AMDS(populate_mangled_names)(executable, &name_count));
  return name_count;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  Owned ours(KIND(BYTES), "made by the stand-in");
  amds_library = dlopen(argv[1], RTLD_LAZY);
  CHECK(amds_library);
  CHECK(compile_with_amds() > 0);

  size_t size;
  OK(amd_comgr_get_data(ours, &size, nullptr));
  std::puts("both work");
}
