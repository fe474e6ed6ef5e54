// OffloadKit's own API: open a file, list its entries, choose one for a GPU, and read it.
//
// Every call is thread-safe. A null, stale or made-up handle gives OLK_INVALID_ARGUMENT. After any failure,
// olk_last_error says why.
//
// Calls that fill a buffer take its capacity in *size, and store the size needed there. With a null buffer they do
// only that. With too short a buffer they give OLK_BUFFER_TOO_SMALL and leave it untouched.

// For olk_select_entry: choose among the entries of all bundles.
#define OLK_ANY_BUNDLE SIZE_MAX

// Initialises an olk_entry_t for olk_get_entry.
#ifdef __cplusplus
#define OLK_ENTRY_INIT [] { olk_entry_t entry{}; entry.struct_size = sizeof entry; return entry; }()
#else
#define OLK_ENTRY_INIT { .struct_size = sizeof(olk_entry_t) }
#endif
