/* What the pieces of the runtime share. */
#include <stddef.h>

struct __jmp_buf_tag;
void __lind_cc_restore_mask(struct __jmp_buf_tag *env);

/* Written by the linker: runs this module's constructors. */
void __wasm_call_ctors(void) __attribute__((visibility("hidden")));

extern char **environ __attribute__((visibility("default")));

/* Lind offers these WASI calls too. */
#define WASI_CALL(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(name)))

/* A function that the post-link passes define. */
#define FROM_PASSES(name) __attribute__((import_module("lind_cc"), import_name(name)))

static inline void set_thread_base(char *base) {
    __asm__ volatile(".globaltype __tls_base, i32\n local.get %0\n global.set __tls_base" : : "r"(base) : "memory");
}
