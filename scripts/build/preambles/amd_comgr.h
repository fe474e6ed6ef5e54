// The API of AMD's COMGR 3, with its ABI. Every call is thread-safe. A null, stale or made-up
// handle gives AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT. After any failure, olk_last_error in
// offloadkit.h says why.
//
// Getters take a size and a buffer. With a null buffer they store the size, which counts a text's
// NUL. With a buffer they copy at most *size bytes, and leave *size alone.

#define AMD_COMGR_INTERFACE_VERSION_MAJOR 3
#define AMD_COMGR_INTERFACE_VERSION_MINOR 5

#define AMD_COMGR_LANGUAGE_LAST AMD_COMGR_LANGUAGE_LLVM_IR
#define AMD_COMGR_DATA_KIND_LAST AMD_COMGR_DATA_KIND_SPIRV
#define AMD_COMGR_ACTION_LAST AMD_COMGR_ACTION_COMPILE_SOURCE_TO_SPIRV
#define AMD_COMGR_METADATA_KIND_LAST AMD_COMGR_METADATA_KIND_LIST
#define AMD_COMGR_SYMBOL_INFO_LAST AMD_COMGR_SYMBOL_INFO_VALUE

// Clients use these to decorate their own declarations, and to test for features.
#ifndef AMD_COMGR_CALL
#define AMD_COMGR_CALL
#endif
#ifndef AMD_COMGR_API
#define AMD_COMGR_API
#endif
#define AMD_COMGR_VERSION_1_8
#define AMD_COMGR_VERSION_2_0
#define AMD_COMGR_VERSION_2_2
#define AMD_COMGR_VERSION_2_3
#define AMD_COMGR_VERSION_2_4
#define AMD_COMGR_VERSION_2_5
#define AMD_COMGR_VERSION_2_6
#define AMD_COMGR_VERSION_2_7
#define AMD_COMGR_VERSION_2_8
#define AMD_COMGR_VERSION_2_9
#define AMD_COMGR_VERSION_3_0
#define AMD_COMGR_VERSION_3_1
#define AMD_COMGR_VERSION_3_2
#define AMD_COMGR_VERSION_3_3
#define AMD_COMGR_VERSION_3_4
#define AMD_COMGR_VERSION_3_5
