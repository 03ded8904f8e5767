/* A function's address is a slot of the table. Those are small numbers, where memory has only the
   main stack, which belongs to no module. */
#include "loader.h"

#include <dlfcn.h>

static bool holds(const struct module *module, uintptr_t address) {
    return address - module->memory_base < module->data_size || address - module->table_base < module->slot_count;
}

static const struct symbol *symbol_at(const struct module *module, uintptr_t address) {
    for (uint32_t index = 0; index < module->symbol_count; index++) {
        const struct symbol *symbol = &symbols_of(module)[index];
        uint32_t size = symbol->flags & SYMBOL_FUNCTION ? 1 : MAXIMUM(symbol->size, 1);
        if (!(symbol->flags & SYMBOL_THREAD_LOCAL) && address - symbol_address(module, symbol) < size) return symbol;
    }
    return NULL;
}

int dladdr(const void *pointer, Dl_info *info) {
    lock_loader();
    bool is_found = false;
    for (size_t index = 0; !is_found && index < all_objects.count; index++) {
        const struct object *object = all_objects.items[index];
        const struct module *module = object->module;
        is_found = module && object->state != OBJECT_DORMANT && holds(module, (uintptr_t)pointer);
        if (!is_found) continue;
        const struct symbol *symbol = symbol_at(module, (uintptr_t)pointer);
        *info = (Dl_info){.dli_fname = object->path, .dli_fbase = (void *)module->memory_base};
        if (!symbol) continue;
        info->dli_sname = module_part(module, symbol->name);
        info->dli_saddr = (void *)symbol_address(module, symbol);
    }
    unlock_loader();
    return is_found;
}
