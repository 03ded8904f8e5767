/* The description that every dynamic module carries after its data. src/description.rs writes it,
   and the loader in libc.so binds the module by filling it in.

   Modules outlive the loader that they were linked with, so another layout needs another magic. */
#pragma once
#include <stdint.h>

enum symbol_flags {
    SYMBOL_FUNCTION = 1 << 0,
    SYMBOL_THREAD_LOCAL = 1 << 1,
    /* A C++ variable that a process has only once, even among plugins that see nothing of each other. */
    SYMBOL_UNIQUE = 1 << 2,
    /* Of a reference: it may stay null. */
    SYMBOL_WEAK = 1 << 3,
    /* Of a reference: the function is only called, so it may be bound as late as that. */
    SYMBOL_ONLY_CALLED = 1 << 4,
    /* Set by the loader, on the one unique definition that counts. */
    SYMBOL_CHOSEN = 1 << 5,
    /* A function that this libc.so does not export, so that the host binds an import of it to a trap. */
    SYMBOL_UNKNOWN_TO_HOST = 1 << 6,
};

struct symbol {
    uint32_t hash, name, flags;
    /* From the base of the module's table, data or thread-local storage. */
    uint32_t offset;
    union {
        uint32_t signature, size;
    };
};

struct reference {
    uint32_t hash, name, flags;
    /* That of the calls. Zero matches none. */
    uint32_t signature;
    /* One more than the index of the module's own definition, or zero. */
    uint32_t own;

    /* What Lind's own loader has for the name. */
    uintptr_t from_host;
    /* For a thread-local variable, its offset. */
    uintptr_t address;
    /* The function, if it has the signature. For a thread-local variable of another module, that
       module's thread_base. */
    uintptr_t callee;
    /* Whether calls must go elsewhere than to the module's own definition, or to libc's. */
    uint32_t is_overridden;
};

enum module_flags {
    MODULE_IS_PROGRAM = 1 << 0,
    MODULE_HAS_UNIFORM_ABI = 1 << 1,
    MODULE_OPENS_LIBRARIES = 1 << 2,
    /* The tag of C++ exceptions. The host binds it, and only to a program's or a preloaded one. */
    MODULE_NEEDS_TAG = 1 << 3,
    MODULE_SHARES_TAG = 1 << 4,
    /* Linked with -Bsymbolic: its searches start with itself. */
    MODULE_IS_SYMBOLIC = 1 << 5,
    /* A program that has the host bind no function of libc.so but those of shims/libc/core.txt. */
    MODULE_NEEDS_ONLY_CORE = 1 << 6,
    /* Set when it is instantiated. Without it, the structure ends before set_thread_base. */
    MODULE_SETS_THREAD_BASE = 1 << 7,
    /* A longjmp can unwind through its frames. Without it, the structure ends before jumps_by_unwinding. */
    MODULE_PASSES_JUMPS = 1 << 8,
};

struct module {
    char magic[16];
    uint32_t size, flags, data_size, slot_count, stack_size;
    /* Offsets from the start of this structure. A list of strings ends with an empty one. */
    uint32_t name, needed, run_paths;
    /* Symbols are in the order of their hashes. */
    uint32_t symbols, symbol_count, references, reference_count;
    /* For miscast calls: where in the data its slots' keys are, and the slot that takes other modules' calls. */
    uint32_t keys, key_count, entry;

    /* The module fills these in when it is instantiated. */
    uintptr_t memory_base, table_base;
    /* The keys of all slots, once the loader has the module. */
    uint16_t *process_keys;
    struct module *earlier;
    void (*read_host_cells)(void);
    void (*relocate)(void);
    void (*construct)(void);
    char *(*thread_base)(void);
    uint32_t thread_size;
    void (*set_thread_base)(char *base);
    /* Set by the loader, while all code in the process passes jumps. */
    uint32_t jumps_by_unwinding;
};

static inline char *module_part(const struct module *module, uint32_t offset) { return (char *)module + offset; }

static inline struct symbol *symbols_of(const struct module *module) {
    return (struct symbol *)module_part(module, module->symbols);
}

static inline struct reference *references_of(const struct module *module) {
    return (struct reference *)module_part(module, module->references);
}

/* What a reference to the symbol has as its address. */
static inline uintptr_t symbol_address(const struct module *module, const struct symbol *symbol) {
    if (symbol->flags & SYMBOL_THREAD_LOCAL) return symbol->offset;
    return symbol->offset + (symbol->flags & SYMBOL_FUNCTION ? module->table_base : module->memory_base);
}

/* The loader's side. Lind's own libc.so lacks it. */
#define IN_LOADER __attribute__((weak, visibility("default")))

IN_LOADER void __lind_cc_attach(struct module *module);
/* Returns the top of another stack for the program, or null. */
IN_LOADER char *__lind_cc_load_libraries(void);
IN_LOADER void __lind_cc_run_constructors(void);
IN_LOADER void __lind_cc_set_destructor(struct module *module, void (*destroy)(void));
/* Sets the address of a function that is about to be called, or ends the process. */
IN_LOADER void __lind_cc_bind_late(struct module *caller, struct reference *reference);
/* Returns the slot that takes miscast calls of this one, or zero. */
IN_LOADER uintptr_t __lind_cc_entry_for_slot(uintptr_t slot);
IN_LOADER void *__lind_cc_dlopen(struct module *caller, const char *file, int mode);
IN_LOADER void *__lind_cc_dlsym(struct module *caller, void *handle, const char *name);

/* In every dynamic module: its own. */
extern struct module *__lind_cc_module __attribute__((visibility("hidden")));
