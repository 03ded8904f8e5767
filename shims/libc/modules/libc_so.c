/* Linked into libc.so alone. */
__attribute__((visibility("hidden"))) const char __lind_cc_is_shared = 1;
