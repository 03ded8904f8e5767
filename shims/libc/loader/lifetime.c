/* Objects join the process, and leave it. The host never drops an instance, so a library that is
   opened again is the same one with its data put back. */
#include "loader.h"

#include <dlfcn.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
void __cxa_finalize(void *module);

/* The objects of the process, in the order in which they joined it. */
static struct object_list present;

static void refresh_data(struct object *object) {
    char *data = (char *)object->module->memory_base;
    size_t size = object->module->data_size;
    if (object->fresh_data) {
        memset(mempcpy(data, object->fresh_data, object->fresh_size), 0, size - object->fresh_size);
        object->needs_relocation = true;
        return;
    }
    while (size > 0 && data[size - 1] == 0) size--;
    object->fresh_data = copy_text(data, size);
    object->fresh_size = size;
}

static void put_to_sleep(struct object *object) {
    object->state = OBJECT_DORMANT;
    object->is_permanent = false;
    object->destroy = NULL;
    object->family.count = object->dependencies.count = object->scopes.count = object->providers.count = 0;
    take_out(&global_scope, object);
    take_out(&present, object);
    /* A dlopen that failed may have chosen one. */
    for (uint32_t index = 0; object->module && index < object->module->symbol_count; index++) {
        symbols_of(object->module)[index].flags &= ~SYMBOL_CHOSEN;
    }
}

static void wake(struct object *object, struct object *root, int mode) {
    object->state = OBJECT_BOUND;
    object->is_permanent = root == &program || object->is_foreign || (object == root && (mode & RTLD_NODELETE));
    append(&present, object);
    /* It may have been listed when it was instantiated ahead of need. */
    if (object != root) object->family.count = 0;
    if (mode & RTLD_DEEPBIND) append(&object->scopes, root);
    append(&object->scopes, &program);
    append(&object->scopes, root);
    for (size_t index = 0; object != root && index < object->needed.count; index++) {
        append(&object->dependencies, object->needed.items[index]);
    }
    if (root == &program || !object->module) return;
    refresh_data(object);
    refresh_thread_locals(object);
}

bool wake_family(struct object *root, int mode) {
    size_t first_new = present.count;
    for (size_t index = 0; index < root->family.count; index++) {
        if (root->family.items[index]->state == OBJECT_DORMANT) wake(root->family.items[index], root, mode);
    }
    struct object_list order = order_for_construction(root);
    __libc_free(root->dependencies.items);
    root->dependencies = order;

    for (size_t index = present.count; index-- > first_new;) {
        if (bind_object(present.items[index], !(mode & RTLD_NOW))) continue;
        while (present.count > first_new) put_to_sleep(present.items[first_new]);
        return false;
    }
    for (size_t index = first_new; index < present.count; index++) spread_thread_locals(present.items[index]);
    /* A plugin's library sees the family of each that has it as a member. */
    for (size_t index = 0; index < root->family.count; index++) {
        struct object *member = root->family.items[index];
        if (!contains(&program.family, member)) append(&member->scopes, root);
    }
    return true;
}

/* A constructor may open libraries itself, which changes the objects' lists. */
void construct_family(struct object *root) {
    struct object_list order = {0};
    if (root->family.count == 0) {
        order = order_for_construction(root);
    } else {
        for (size_t index = 0; index < root->dependencies.count; index++) append(&order, root->dependencies.items[index]);
    }
    for (size_t index = order.count; index-- > 0;) {
        struct object *object = order.items[index];
        if (object->state != OBJECT_BOUND) continue;
        object->state = OBJECT_CONSTRUCTED;
        if (object->construct) object->construct();
    }
    __libc_free(order.items);
}

void __lind_cc_set_destructor(struct module *module, void (*destroy)(void)) { object_of(module)->destroy = destroy; }

static void destroy(struct object *object) {
    if (object->state != OBJECT_CONSTRUCTED) return;
    object->state = OBJECT_DESTROYED;
    if (object->destroy) object->destroy();
    /* wasm-ld puts __dso_handle at the start of the data. */
    if (object->module && object != &libc) __cxa_finalize((void *)object->module->memory_base);
}

static void destroy_all(void *unused) {
    lock_loader();
    struct object_list order = order_for_destruction(&present);
    for (size_t index = 0; index < order.count; index++) order.items[index]->is_permanent = true;
    /* Other threads run on, and a destructor may wait for one that needs the loader. */
    unlock_loader();
    for (size_t index = 0; index < order.count; index++) destroy(order.items[index]);
}

void destroy_objects_at_exit(void) { __cxa_atexit(destroy_all, NULL, NULL); }

static void reach(struct object *object) {
    if (object->is_reached) return;
    object->is_reached = true;
    for (size_t index = 0; index < object->needed.count; index++) reach(object->needed.items[index]);
    for (size_t index = 0; index < object->providers.count; index++) reach(object->providers.items[index]);
}

static void mark_used(void) {
    for (size_t index = 0; index < present.count; index++) present.items[index]->is_reached = false;
    for (size_t index = 0; index < present.count; index++) {
        struct object *object = present.items[index];
        if (object->open_count > 0 || object->is_permanent) reach(object);
    }
}

static void take_out_used(struct object_list *list) {
    for (size_t index = list->count; index-- > 0;) {
        if (list->items[index]->is_reached) take_out(list, list->items[index]);
    }
}

/* A library that outlives the plugin that it came with goes on with its own family in place of that one's. */
static void forget(struct object *closed, struct object *survivor) {
    if (survivor->parent == closed) survivor->parent = NULL;
    take_out(&survivor->providers, closed);
    for (size_t index = 0; survivor->family.count == 0 && index < survivor->scopes.count; index++) {
        if (survivor->scopes.items[index] != closed) continue;
        survivor->scopes.items[index] = survivor;
        load_family(survivor, NULL);
    }
    take_out(&survivor->scopes, closed);
}

static void close_objects(struct object_list *unused) {
    for (size_t index = 0; index < unused->count; index++) destroy(unused->items[index]);
    /* A destructor may have opened one, and its handle must stay good. */
    for (size_t index = 0; index < unused->count; index++) {
        if (unused->items[index]->open_count > 0) reach(unused->items[index]);
    }
    take_out_used(unused);
    for (size_t index = 0; index < unused->count; index++) put_to_sleep(unused->items[index]);
    for (size_t index = 0; index < unused->count; index++) {
        for (size_t other = 0; other < present.count; other++) forget(unused->items[index], present.items[other]);
    }
}

void close_unused_objects(void) {
    /* What a destructor closes is left for another round. */
    static bool is_closing, is_due;
    is_due = true;
    if (is_closing) return;
    is_closing = true;
    while (is_due) {
        is_due = false;
        struct object_list unused = order_for_destruction(&present);
        mark_used();
        take_out_used(&unused);
        close_objects(&unused);
        __libc_free(unused.items);
    }
    is_closing = false;
}
