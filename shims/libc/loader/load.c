/* Brings in an object's family: all that it needs, directly or not. */
#include "loader.h"

#include <dlfcn.h>

bool host_has_foreign_libraries;

/* In every C++ runtime. Our reference to it shows that of a foreign module. */
extern void __cxa_rethrow(void) __attribute__((weak, visibility("default")));

/* A C++ program that opens libraries has the whole runtime in itself, and a process can have only one. */
static bool has_cxx_runtime(void) {
    if ((program.flags & MODULE_SHARES_TAG) && symbol_in(&program, "__cxa_rethrow")) return true;
    return __cxa_rethrow && !is_described("__cxa_rethrow");
}

static void join(struct object *root, struct object *object) {
    append(&root->family, object);
    object->is_joining = object->state == OBJECT_DORMANT;
}

static bool find_needed(struct object *object, bool is_start) {
    object->needed.count = 0;
    for (const char *name = object->needed_names; *name; name = next_string(name)) {
        if (strcmp(name, "libc++.so") == 0 && has_cxx_runtime()) continue;
        struct object *needed = find_object(name, object, true);
        /* The host aborts at a module that it has already, and does not say which those are. */
        bool may_be_preloaded = host_has_foreign_libraries && (needed ? needed->is_foreign : is_start);
        if (may_be_preloaded) continue;
        if (!needed) return false;
        if (needed->state == OBJECT_DORMANT && !needed->is_joining) needed->parent = object;
        needed->is_joining = needed->state == OBJECT_DORMANT;
        append(&object->needed, needed);
    }
    return true;
}

static bool has_foreign_member(const struct object *root) {
    for (size_t index = 0; index < root->family.count; index++) {
        if (root->family.items[index]->is_foreign && root->family.items[index] != &program) return true;
    }
    return false;
}

/* Those that it needs come first, since the host binds a foreign library at once. */
static bool instantiate_in_order(struct object *object, const struct object *root) {
    if (!object->is_joining) return true;
    object->is_joining = false;
    for (size_t index = 0; index < object->needed.count; index++) {
        if (!instantiate_in_order(object->needed.items[index], root)) return false;
    }
    return object == &program || instantiate(object, object != root && has_foreign_member(root));
}

bool load_family(struct object *root, const struct object_list *preloads) {
    root->family.count = 0;
    if (root->state == OBJECT_DORMANT) root->parent = NULL;
    join(root, root);
    for (size_t index = 0; preloads && index < preloads->count; index++) join(root, preloads->items[index]);

    bool is_whole = true;
    for (size_t index = 0; is_whole && index < root->family.count; index++) {
        struct object *member = root->family.items[index];
        if (member->state == OBJECT_DORMANT) is_whole = find_needed(member, root == &program);
        for (size_t place = 0; place < member->needed.count; place++) {
            if (member->needed.items[place] != &libc) join(root, member->needed.items[place]);
        }
    }
    for (size_t index = 0; is_whole && index < root->family.count; index++) {
        is_whole = instantiate_in_order(root->family.items[index], root);
    }
    for (size_t index = 0; index < all_objects.count; index++) all_objects.items[index]->is_joining = false;
    append(&root->family, &libc);
    /* Names that were passed over left one. */
    if (is_whole) dlerror();
    return is_whole;
}
