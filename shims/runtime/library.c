/* Holds a preloaded library's constructors back until libc is ready.

   Lind runs them as it loads the library, before the executable has set libc up. A library can
   import nothing from an executable that is loaded after it, and no two modules may export one
   name. But all modules share each GOT cell, and can write it: one that names no symbol holds the
   queue. */
#include "runtime.h"

static struct waiting_library *queue(void) {
    struct waiting_library *latest;
    __asm__ volatile("global.get __lind_cc_constructor_queue@GOT\n local.set %0" : "=r"(latest));
    return latest;
}

static void construct(struct waiting_library *library) {
    if (!library) return;
    construct(library->earlier);
    library->construct();
}

void __lind_cc_construct_libraries(void) { construct(queue()); }

#ifdef LIBRARY
/* The address of the linker's function would come from a GOT cell that the loader never fills. */
static void construct_self(void) { __wasm_call_ctors(); }

/* Exported as __wasm_call_ctors after the link. */
__attribute__((export_name("__lind_cc_library_loaded"))) void __lind_cc_library_loaded(void) {
    static struct waiting_library self;
    /* _start sets environ, so this is a dlopen. */
    if (environ) return __wasm_call_ctors();
    self = (struct waiting_library){queue(), construct_self};
    __asm__ volatile("local.get %0\n global.set __lind_cc_constructor_queue@GOT" : : "r"(&self) : "memory");
}
#endif
