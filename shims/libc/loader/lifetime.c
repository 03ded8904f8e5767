/* Objects join the process, and leave it. The host never drops an instance, so a library that is
   opened again is the same one with its data put back. */
#include "loader.h"

#include <dlfcn.h>

void __cxa_finalize(void *module);

/* In the order in which their constructors returned. */
static struct object_list constructed;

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
    object->providers.count = 0;
    take_out(&global_scope, object);
}

bool wake_family(struct object *root, int mode) {
    struct object_list woken = {0};
    for (size_t index = 0; index < root->family.count; index++) {
        struct object *member = root->family.items[index];
        if (member->state != OBJECT_DORMANT) continue;
        append(&woken, member);
        member->state = OBJECT_BOUND;
        member->opened_with = root;
        member->prefers_family = mode & RTLD_DEEPBIND;
        member->is_permanent = root == &program || member->is_foreign;
        if (!member->is_permanent) refresh_data(member);
    }
    bool is_bound = true;
    for (size_t index = woken.count; is_bound && index-- > 0;) {
        is_bound = bind_object(woken.items[index], !(mode & RTLD_NOW));
    }
    for (size_t index = 0; !is_bound && index < woken.count; index++) put_to_sleep(woken.items[index]);
    __libc_free(woken.items);
    return is_bound;
}

void construct_object(struct object *object) {
    if (object->state != OBJECT_BOUND) return;
    object->state = OBJECT_CONSTRUCTED;
    for (size_t index = 0; index < object->needed.count; index++) construct_object(object->needed.items[index]);
    if (object->construct) object->construct();
    append(&constructed, object);
}

/* Like ld.so, this starts from the end of the search order. */
void construct_family(struct object *root) {
    for (size_t index = root->family.count; index-- > 0;) {
        /* In a cycle the root still comes last. */
        bool is_waiting = root->state == OBJECT_BOUND && index > 0;
        if (is_waiting) root->state = OBJECT_CONSTRUCTED;
        construct_object(root->family.items[index]);
        if (is_waiting) root->state = OBJECT_BOUND;
    }
}

static void reach(struct object *object) {
    if (object->is_reached) return;
    object->is_reached = true;
    for (size_t index = 0; index < object->needed.count; index++) reach(object->needed.items[index]);
    for (size_t index = 0; index < object->providers.count; index++) reach(object->providers.items[index]);
}

static struct object *find_last_unused(void) {
    for (size_t index = 0; index < all_objects.count; index++) all_objects.items[index]->is_reached = false;
    for (size_t index = 0; index < all_objects.count; index++) {
        struct object *object = all_objects.items[index];
        if (object->open_count > 0 || object->is_permanent) reach(object);
    }
    for (size_t index = constructed.count; index-- > 0;) {
        if (!constructed.items[index]->is_reached) return constructed.items[index];
    }
    return NULL;
}

/* A destructor may open and close libraries itself, so each is chosen afresh. */
void close_unused_objects(void) {
    struct object_list closed = {0};
    for (struct object *object; (object = find_last_unused());) {
        take_out(&constructed, object);
        append(&closed, object);
        /* wasm-ld puts __dso_handle at the start of the data. */
        __cxa_finalize((void *)object->module->memory_base);
    }
    for (size_t index = 0; index < closed.count; index++) put_to_sleep(closed.items[index]);
    __libc_free(closed.items);
}
