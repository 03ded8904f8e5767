/* What the host calls to give a new thread this module's thread-local storage. It takes each
   module's size off one address in turn, and aligns nothing. */
#include <stddef.h>

void __wasm_init_tls(void *storage) __attribute__((visibility("hidden")));

/* A multiple of what any module from another toolchain is likely to need, with room to align. */
__attribute__((export_name("__get_aligned_tls_size"))) size_t __get_aligned_tls_size(void) {
    return __builtin_align_up(__builtin_wasm_tls_size() + __builtin_wasm_tls_align(), 64);
}

/* Exported as __wasm_init_tls after the link. */
__attribute__((export_name("__lind_cc_init_tls"))) void __lind_cc_init_tls(char *room) {
    size_t alignment = __builtin_wasm_tls_align();
    __wasm_init_tls(alignment > 1 ? __builtin_align_up(room, alignment) : room);
}
