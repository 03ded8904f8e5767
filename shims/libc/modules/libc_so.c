/* Linked into libc.so alone. */
__attribute__((visibility("hidden"))) const char __lind_cc_is_shared = 1;

/* A grate is a static program. */
__attribute__((visibility("hidden"))) _Bool __lind_cc_is_grate(void) { return 0; }
