/* Linked into libc.so alone. */

/* A grate is a static program. */
__attribute__((visibility("hidden"))) _Bool __lind_cc_is_grate(void) { return 0; }
