/* The record of what is in the process. */
#include "loader.h"

#include <stdlib.h>

struct object program = {.is_foreign = true}, libc;
struct object_list all_objects, global_scope;
struct object *arriving;

static void *checked(void *block) {
    if (!block) abort();
    return block;
}

void *allocate(size_t size) { return memset(checked(__libc_malloc(size)), 0, size); }

char *copy_text(const char *text, size_t length) { return memcpy(allocate(length + 1), text, length); }

struct object *new_object(void) {
    struct object *object = allocate(sizeof *object);
    object->path = object->module_name = object->needed_names = object->run_paths = "";
    append(&all_objects, object);
    return object;
}

bool contains(const struct object_list *list, const struct object *object) {
    for (size_t index = 0; index < list->count; index++) {
        if (list->items[index] == object) return true;
    }
    return false;
}

void append(struct object_list *list, struct object *object) {
    if (contains(list, object)) return;
    list->items = checked(__libc_realloc(list->items, (list->count + 1) * sizeof *list->items));
    list->items[list->count++] = object;
}

void take_out(struct object_list *list, const struct object *object) {
    size_t kept = 0;
    for (size_t index = 0; index < list->count; index++) {
        if (list->items[index] != object) list->items[kept++] = list->items[index];
    }
    list->count = kept;
}

struct object *object_of(const struct module *module) {
    for (size_t index = 0; module && index < all_objects.count; index++) {
        if (all_objects.items[index]->module == module) return all_objects.items[index];
    }
    return &program;
}

static void adopt(const struct waiting_library *library) {
    if (!library) return;
    adopt(library->earlier);
    struct object *object = new_object();
    object->is_foreign = object->is_instantiated = true;
    object->construct = library->construct;
    host_has_foreign_libraries = true;
    note_foreign_code();
}

const struct waiting_library *take_waiting_libraries(void) {
    struct waiting_library *latest;
    __asm__ volatile("global.get __lind_cc_constructor_queue@GOT\n local.set %0\n"
                     "i32.const 0\n global.set __lind_cc_constructor_queue@GOT"
                     : "=r"(latest));
    return latest;
}

void adopt_waiting_libraries(void) { adopt(take_waiting_libraries()); }

/* The host instantiates libc.so first, then what it preloads, then the program. */
void __lind_cc_attach(struct module *module) {
    struct object *object = arriving;
    if (module == __lind_cc_module) {
        object = &libc;
    } else if (module->flags & MODULE_IS_PROGRAM) {
        object = &program;
    } else if (!object) {
        adopt_waiting_libraries();
        object = new_object();
    }
    add_slots(module);
    object->module = module;
    decide_on_jumps();
    object->is_instantiated = true;
    object->is_foreign = false;
    object->flags = module->flags;
    /* A renamed copy goes on by the name in its file. */
    if (object != arriving) object->module_name = module_part(module, module->name);
    object->needed_names = module_part(module, module->needed);
    object->run_paths = module_part(module, module->run_paths);
    if (object != &libc && object != &program) object->construct = module->construct;
}
