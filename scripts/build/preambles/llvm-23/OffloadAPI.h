// The ol* API, with the ABI of LLVM 23's liboffload. Every call is thread-safe, and every call but olInit needs a
// prior olInit. A null, stale or made-up handle is an error. Outputs are written only on success.
// Link libLLVMOffload.so.23.1: the functions of these names in liboffloadkit.so are LLVM 22's.

#ifndef OL_APICALL
#define OL_APICALL
#endif
#ifndef OL_APIEXPORT
#define OL_APIEXPORT
#endif
#define OL_SUCCESS NULL
#define OL_VERSION_MAJOR 0
#define OL_VERSION_MINOR 0
#define OL_VERSION_PATCH 1
#define OL_INIT_ARGS_INIT {sizeof(ol_init_args_t), 0, NULL}
#define OL_KERNEL_LAUNCH_PROP_END {OL_KERNEL_LAUNCH_PROP_TYPE_NONE, NULL}
