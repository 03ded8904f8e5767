/* Linked into every dynamic module. Hands it to the loader when the host has instantiated it. */
#include "module.h"

#include "runtime.h"

/* Copies the description into memory, with both bases. */
FROM_PASSES("describe") struct module *describe(void);
FROM_PASSES("read-host-cells") void copy_host_cells(void);
/* Writes the references' addresses into the data that holds them. */
FROM_PASSES("relocate") void apply_relocations(void);

extern char __stack_low[] __attribute__((visibility("default")));

struct module *__lind_cc_module;

/* An import's address would come from a cell that nobody fills. */
static void read_host_cells(void) { copy_host_cells(); }
static void relocate(void) { apply_relocations(); }
static void construct(void) { __wasm_call_ctors(); }
static char *thread_base(void) { return __builtin_wasm_tls_base(); }

/* Enough to run until the loader knows all modules, and all that there is without it. */
static void bind_as_host_does(struct module *module) {
    read_host_cells();
    struct reference *reference = references_of(module);
    for (uint32_t left = module->reference_count; left > 0; left--, reference++) {
        if (reference->own) {
            reference->address = symbol_address(module, &symbols_of(module)[reference->own - 1]);
        } else {
            reference->address = reference->from_host;
        }
    }
    relocate();
}

/* The host calls this in place of __wasm_apply_data_relocs. */
__attribute__((export_name("__lind_cc_instantiated"))) void __lind_cc_instantiated(void) {
    struct module *module = __lind_cc_module = describe();
    /* Any memory will do meanwhile: a wrong key only sends a call the slow way. */
    module->process_keys = (uint16_t *)__stack_low;
    module->read_host_cells = read_host_cells;
    module->relocate = relocate;
    module->construct = construct;
    module->thread_base = thread_base;
    module->thread_size = __builtin_wasm_tls_size();
    module->set_thread_base = set_thread_base;
    module->flags |= MODULE_SETS_THREAD_BASE;
    bind_as_host_does(module);
    if (__lind_cc_attach) {
        __lind_cc_attach(module);
    } else if (!(module->flags & MODULE_IS_PROGRAM)) {
        construct();
    }
}

/* Called before a function whose address is still null. */
__attribute__((export_name("__lind_cc_unbound"))) void __lind_cc_unbound(struct reference *reference) {
    if (__lind_cc_attach) return __lind_cc_bind_late(__lind_cc_module, reference);
    read_host_cells();
    reference->address = reference->from_host;
}

__attribute__((export_name("__lind_cc_find_entry"))) uintptr_t __lind_cc_find_entry(uintptr_t slot) {
    return __lind_cc_attach ? __lind_cc_entry_for_slot(slot) : 0;
}
