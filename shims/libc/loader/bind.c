/* ELF's rules: a reference goes to the first definition in the global scope, weak or not, and
   then to the first in the families that its module was opened with. */
#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "host.h"

HOST_FUNCTION("dlsym") int host_dlsym(int handle, const char *name);

struct name name_of(const char *text) {
    /* FNV-1a, as in src/description.rs. */
    uint32_t hash = 0x811c9dc5;
    for (const char *next = text; *next; next++) hash = (hash ^ (unsigned char)*next) * 0x01000193;
    return (struct name){text, hash};
}

static struct symbol *look_up(const struct module *module, struct name name) {
    struct symbol *symbols = symbols_of(module);
    uint32_t first = 0, end = module->symbol_count;
    while (first < end) {
        uint32_t middle = (first + end) / 2;
        if (symbols[middle].hash < name.hash) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    for (; first < module->symbol_count && symbols[first].hash == name.hash; first++) {
        if (strcmp(module_part(module, symbols[first].name), name.text) == 0) return &symbols[first];
    }
    return NULL;
}

struct symbol *symbol_in(const struct object *object, const char *name) {
    return object->module ? look_up(object->module, name_of(name)) : NULL;
}

bool is_described(const char *name) {
    for (size_t index = 0; index < all_objects.count; index++) {
        if (symbol_in(all_objects.items[index], name)) return true;
    }
    return false;
}

static bool find_in_object(struct object *object, struct name name, struct definition *found) {
    if (object->module) {
        struct symbol *symbol = look_up(object->module, name);
        if (symbol) *found = (struct definition){object, symbol, symbol_address(object->module, symbol)};
        return symbol;
    }
    int outcome = object->host_handle ? host_dlsym(object->host_handle, name.text) : -1;
    if (!is_host_error(outcome)) *found = (struct definition){object, NULL, outcome};
    return !is_host_error(outcome);
}

/* The first definition that anyone was given serves all, so its module can never be closed. */
static void choose_unique(struct name name, struct definition *found) {
    for (size_t index = 0; !(found->symbol->flags & SYMBOL_CHOSEN) && index < all_objects.count; index++) {
        struct object *object = all_objects.items[index];
        struct definition other;
        bool is_defined = object->module && object->state != OBJECT_DORMANT && find_in_object(object, name, &other);
        if (is_defined && (other.symbol->flags & SYMBOL_CHOSEN)) *found = other;
    }
    found->symbol->flags |= SYMBOL_CHOSEN;
    found->object->is_permanent = true;
}

bool find_in_list(const struct object_list *list, const struct object *after, struct name name, struct definition *found) {
    for (size_t index = 0; index < list->count; index++) {
        struct object *object = list->items[index];
        if (after) {
            if (object == after) after = NULL;
        } else if (object->state != OBJECT_DORMANT && find_in_object(object, name, found)) {
            if (found->symbol && (found->symbol->flags & SYMBOL_UNIQUE)) choose_unique(name, found);
            return true;
        }
    }
    return false;
}

static void depend_on(struct object *provider, struct object *user) {
    if (provider == user || provider->is_permanent || contains(&user->dependencies, provider)) return;
    if (contains(&program.family, user)) {
        provider->is_permanent = true;
    } else {
        append(&user->providers, provider);
    }
}

bool find_for(struct object *user, struct name name, struct definition *found) {
    const struct object_list itself = {&user, 1};
    /* RTLD_DEEPBIND overrules -Bsymbolic. */
    bool is_symbolic = (user->flags & MODULE_IS_SYMBOLIC) && user->scopes.count > 0 && user->scopes.items[0] == &program;
    bool is_found = is_symbolic && find_in_list(&itself, NULL, name, found);
    for (size_t index = 0; !is_found && index < user->scopes.count; index++) {
        is_found = find_in_list(scope_of(user->scopes.items[index]), NULL, name, found);
    }
    if (is_found) depend_on(found->object, user);
    return is_found;
}

bool is_from_foreign(const struct module *module, const struct reference *reference) {
    /* The host knows every module's exports, whatever their scope. */
    bool is_foreign = reference->from_host && !is_described(module_part(module, reference->name));
    if (is_foreign) note_foreign_code();
    return is_foreign;
}

static bool resolve(struct object *user, const struct reference *reference, struct definition *found) {
    struct name name = {module_part(user->module, reference->name), reference->hash};
    if (find_for(user, name, found)) return true;
    bool is_foreign = is_from_foreign(user->module, reference);
    *found = (struct definition){.address = is_foreign ? reference->from_host : 0};
    return is_foreign;
}

static bool fail_as_undefined(const struct object *user, const struct reference *reference) {
    return fail("%s: undefined symbol: %s", user->path, module_part(user->module, reference->name));
}

static bool bind_reference(struct object *user, struct reference *reference, bool is_lazy) {
    struct definition found;
    if (!resolve(user, reference, &found)) {
        bool may_wait = is_lazy && (reference->flags & SYMBOL_ONLY_CALLED);
        if (!may_wait && !(reference->flags & SYMBOL_WEAK)) return fail_as_undefined(user, reference);
    }
    uint32_t flags = found.symbol ? found.symbol->flags : 0;
    if (found.object && ((flags ^ reference->flags) & SYMBOL_THREAD_LOCAL)) {
        return fail("%s: %s is thread-local in only one of it and %s", user->path,
                    module_part(user->module, reference->name), found.object->path);
    }
    reference->address = found.address;
    reference->is_overridden = found.object != (reference->own ? user : &libc) || (found.object != user && (flags & SYMBOL_UNKNOWN_TO_HOST));
    reference->callee = 0;
    if ((flags & SYMBOL_THREAD_LOCAL) && found.object != user) {
        reference->callee = (uintptr_t)found.object->module->thread_base;
    } else if ((flags & SYMBOL_FUNCTION) && reference->signature && reference->signature == found.symbol->signature) {
        reference->callee = found.address;
    }
    return true;
}

bool bind_object(struct object *object, bool is_lazy) {
    struct module *module = object->module;
    if (!module) return true;
    module->read_host_cells();
    for (uint32_t index = 0; index < module->reference_count; index++) {
        struct reference *reference = &references_of(module)[index];
        uintptr_t before = reference->address;
        if (!bind_reference(object, reference, is_lazy)) return false;
        object->needs_relocation |= reference->address != before && !(reference->flags & SYMBOL_ONLY_CALLED);
    }
    if (object->needs_relocation) module->relocate();
    object->needs_relocation = false;
    return true;
}

/* It leaves `callee` null: a stack that is being rewound must find the way that it came. */
void __lind_cc_bind_late(struct module *caller, struct reference *reference) {
    lock_loader();
    struct object *user = object_of(caller);
    struct definition found = {0};
    caller->read_host_cells();
    /* A foreign program's constructors run before anything is bound. */
    bool is_found = user->scopes.count > 0 ? resolve(user, reference, &found) : (found.address = reference->from_host);
    if (!is_found && !(reference->flags & SYMBOL_WEAK)) {
        fail_as_undefined(user, reference);
        give_up("symbol lookup error");
    }
    reference->address = found.address;
    unlock_loader();
}
