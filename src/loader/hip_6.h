// HIP 6 exports hipRTC's functions itself. This has them lead to ours.
#pragma once

#include <link.h>

// Does nothing for any other library. The loader must not have bound anything to it yet.
void redirect_hiprtc_of_hip_6(const struct link_map *library, const char *own_library);
