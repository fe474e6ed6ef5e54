// Keeps many data objects alive in one set, looks each up, and releases them: handles COUNT
#include "../../capi-tests/comgr/client.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  Action action;
  std::vector<Data> all(std::stoul(argv[1]));
  for (Data &data : all) {
    OK(amd_comgr_create_data(KIND(BYTES), &data));
    OK(amd_comgr_data_set_add(action.input, data));
  }
  for (size_t index = 0; index < all.size(); index++) {
    Data found;
    OK(amd_comgr_action_data_get_data(action.input, KIND(BYTES), index, &found));
    CHECK(found.handle == all[index].handle);
    // The look-up gave one reference, and the creation another.
    OK(amd_comgr_release_data(found));
    OK(amd_comgr_release_data(all[index]));
  }
}
