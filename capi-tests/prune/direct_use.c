// A HIP program's two bundles, of which it uses the second without its wrapper in the way that USE
// picks. BUNDLE names their file.
__asm__(".pushsection .hip_fatbin, \"a\"\n"
        ".balign 4096\n"
        "first: .incbin \"" BUNDLE "\"\n"
        ".balign 4096\n"
        "second: .incbin \"" BUNDLE "\"\n"
        ".popsection\n"
        ".pushsection .hipFatBinSegment, \"aw\"\n"
        ".balign 8\n"
        ".long 0x48495046, 1\n"
        ".quad first, 0\n"
        ".long 0x48495046, 1\n"
        ".quad second, 0\n"
        ".popsection\n"
        ".pushsection .rodata\n"
        ".balign 4\n"
        "distances: .long 0, " DISTANCE "\n"
        ".popsection\n");

extern const char second[] __attribute__((visibility("hidden")));
extern const int distances[] __attribute__((visibility("hidden")));
const void *volatile kept;
volatile int index_of_byte;

int main(void) { return USE; }
