// The libdrm functions that ROCr calls. They are replaced whole, because the
// real ones reject a descriptor that is not a character device.
#include "simulator.h"

#include <unistd.h>

constexpr uint32_t DRM_MAJOR_VERSION = 3;
constexpr uint32_t DRM_MINOR_VERSION = 57;
constexpr uint32_t AMDGPU_FAMILY_AI = 141;

// The start of libdrm's struct amdgpu_gpu_info, up to the last field ROCr
// needs.
struct gpu_info {
  uint32_t asic_id;
  uint32_t chip_revision;
  uint32_t external_chip_revision;
  uint32_t family_id;
  uint32_t unused[14];
  uint32_t counter_kilohertz;
};

typedef void *device_handle;

INTERPOSED int drmOpenRender(int) { return open_device(); }

INTERPOSED int drmClose(int descriptor) { return close(descriptor); }

INTERPOSED int amdgpu_device_initialize(int, uint32_t *major, uint32_t *minor,
                                        device_handle *device) {
  static char any_object;
  *major = DRM_MAJOR_VERSION;
  *minor = DRM_MINOR_VERSION;
  *device = &any_object;
  return 0;
}

INTERPOSED int amdgpu_device_deinitialize(device_handle) { return 0; }

// ROCr closes its own descriptor in favour of this one, so it has to be new.
INTERPOSED int amdgpu_device_get_fd(device_handle) { return open_device(); }

INTERPOSED const char *amdgpu_get_marketing_name(device_handle) { return "Simulated GPU"; }

INTERPOSED int amdgpu_query_gpu_info(device_handle, struct gpu_info *info) {
  *info = (struct gpu_info){
      .family_id = AMDGPU_FAMILY_AI,
      .counter_kilohertz = GPU_TICKS_PER_SECOND / 1000,
  };
  return 0;
}
