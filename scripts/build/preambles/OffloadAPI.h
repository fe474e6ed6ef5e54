// The ol* API, with the ABI of LLVM 22's liboffload. Every call is thread-safe, and every call but olInit needs a
// prior olInit. A null, stale or made-up handle is an error. Outputs are written only on success.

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
