/* The type of the function in every slot of the process, for calls through pointers to compare.
   src/passes/casts/process_slots.rs says how they use it. */
#include "loader.h"

#include <stdlib.h>

#include "memory.h"

/* Calls do not check bounds, and a foreign module does not say how many slots it takes. */
enum { SPARE_SLOTS = 48 << 10, FIRST_CAPACITY = 64 << 10 };

/* libc.so arrives before it can ask for memory. */
static uint16_t first_keys[FIRST_CAPACITY], *keys = first_keys;
static size_t capacity = FIRST_CAPACITY;

/* A list of its own, which signal handlers can walk without the loader's lock. */
struct module *latest_module;

static void grow(size_t wanted) {
    uint16_t *larger = allocate_pages(wanted * sizeof *keys);
    if (!larger) abort();
    keys = memcpy(larger, keys, capacity * sizeof *keys);
    capacity = wanted;
    for (struct module *module = latest_module; module; module = module->earlier) module->process_keys = keys;
}

void add_slots(struct module *module) {
    size_t end = module->table_base + module->key_count;
    if (end + SPARE_SLOTS > capacity) grow(2 * end + SPARE_SLOTS);
    memcpy(keys + module->table_base, (char *)module->memory_base + module->keys, module->key_count * sizeof *keys);
    module->process_keys = keys;
    module->earlier = latest_module;
    latest_module = module;
}

uintptr_t __lind_cc_entry_for_slot(uintptr_t slot) {
    for (const struct module *module = latest_module; module; module = module->earlier) {
        if (slot - module->table_base < module->key_count) return module->table_base + module->entry;
    }
    return 0;
}
