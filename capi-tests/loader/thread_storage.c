// A library with SIZE bytes of thread-local storage, of the kind that jemalloc has.
__thread _Alignas(ALIGNMENT) char storage[SIZE] __attribute__((tls_model("initial-exec")));

char *find_storage(void) { return storage; }
