// A library that unbundles a large entry while it is being loaded, as HIP may: BUNDLE names the
// file.
#include "../comgr/client.h"

__attribute__((constructor)) static void unbundle() {
  Action action;
  Owned bundle(KIND(OBJ_BUNDLE), read_file(std::getenv("BUNDLE")), "bundle");
  OK(amd_comgr_data_set_add(action.input, bundle));
  action.ask_for({"hip-amdgcn-amd-amdhsa--gfx90a"});
  OK(action.run(AMD_COMGR_ACTION_UNBUNDLE));
  std::printf("%zu bytes\n", action.outputs(KIND(EXECUTABLE)).at(0).content.size());
}
