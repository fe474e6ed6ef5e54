// For kernels that run on OffloadKit's host device. A kernel defined with this macro is called once per work-group,
// across all cores, with a pointer to a copy of the launch's arguments:
//
//   OLK_GRID_KERNEL(scale, group, arguments) {
//     const struct scale_arguments *a = arguments;
//     size_t first = (size_t)group->group_id[0] * group->group_size[0];
//     ...
//   }
//
// The kernel's library need not link against OffloadKit.

#ifdef __cplusplus
#define OLK_KERNEL_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define OLK_KERNEL_EXPORT extern __attribute__((visibility("default")))
#endif

#define OLK_GRID_KERNEL(name, group, arguments)     \
  OLK_KERNEL_EXPORT const char __olk_grid_##name[]; \
  const char __olk_grid_##name[] = "1";             \
  OLK_KERNEL_EXPORT void name(const struct olk_work_group_t *group, const void *arguments)
