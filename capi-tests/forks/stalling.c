// A library whose constructor does not return until the program lets it.
void stall(void);

__attribute__((constructor)) static void construct(void) { stall(); }
