#include "loader.h"

#include <dlfcn.h>

#include "processes.h"

static struct object *open_object(struct object *caller, const char *file, int mode) {
    if (!(mode & (RTLD_LAZY | RTLD_NOW))) {
        fail("invalid mode for dlopen()");
        return NULL;
    }
    struct object *object = file && *file ? find_object(file, caller, false) : &program;
    if (!object || (object->state == OBJECT_DORMANT && (mode & RTLD_NOLOAD))) return NULL;
    bool is_known = object->state != OBJECT_DORMANT && object->family.count > 0;
    if (!is_known && (!load_family(object, NULL) || !wake_family(object, mode))) return NULL;

    object->open_count++;
    if (mode & RTLD_NODELETE) object->is_permanent = true;
    if (!is_known) construct_family(object);
    for (size_t index = 0; (mode & RTLD_GLOBAL) && index < object->family.count; index++) {
        append(&global_scope, object->family.items[index]);
    }
    return object;
}

/* A foreign program's constructors may call us before it starts. */
static void enter(void) {
    lock_loader();
    start_foreign_program();
}

void *__lind_cc_dlopen(struct module *caller, const char *file, int mode) {
    enter();
    void *handle = open_object(object_of(caller), file, mode);
    unlock_loader();
    return handle;
}

static bool is_open(const struct object *handle) {
    return (contains(&all_objects, handle) && handle->open_count > 0) || fail("invalid handle");
}

static bool find_symbol(struct object *caller, struct object *handle, const char *text, struct definition *found) {
    struct name name = name_of(text);
    bool is_found;
    if (handle == RTLD_DEFAULT) {
        is_found = find_for(caller, name, found);
    } else if (handle == RTLD_NEXT) {
        const struct object *root = contains(&program.family, caller) ? &program : caller;
        while (root->parent) root = root->parent;
        is_found = find_in_list(scope_of(root), caller, name, found);
    } else if (is_open(handle)) {
        is_found = find_in_list(scope_of(handle), NULL, name, found);
        caller = handle;
    } else {
        return false;
    }
    return is_found || fail("%s: undefined symbol: %s", caller->path, text);
}

void *__lind_cc_dlsym(struct module *caller, void *handle, const char *name) {
    enter();
    struct definition found = {0};
    if (find_symbol(object_of(caller), handle, name, &found) && found.symbol &&
        (found.symbol->flags & SYMBOL_THREAD_LOCAL)) {
        found.address += (uintptr_t)found.object->module->thread_base();
    }
    unlock_loader();
    return (void *)found.address;
}

/* Foreign modules call these three, and count as the program. */
void *dlopen(const char *file, int mode) { return __lind_cc_dlopen(NULL, file, mode); }
void *dlsym(void *handle, const char *name) { return __lind_cc_dlsym(NULL, handle, name); }
void *dlvsym(void *handle, const char *name, const char *version) { return dlsym(handle, name); }

int dlclose(void *handle) {
    enter();
    struct object *object = handle;
    bool was_open = is_open(object);
    if (was_open && --object->open_count == 0) close_unused_objects();
    unlock_loader();
    return was_open ? 0 : -1;
}
