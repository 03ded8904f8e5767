/* The order of constructors and destructors. ELF asks only that a library's lie around those of its
   users. Programs come to rely on the rest, so that is as in glibc 2.35 and later: depth first,
   starting from the object that was loaded last. */
#include "loader.h"

static void visit(struct object *object, bool follows_providers, struct object_list *order) {
    if (object->is_sorted || object == &program) return;
    object->is_sorted = true;
    for (size_t index = 0; index < object->dependencies.count; index++) {
        visit(object->dependencies.items[index], follows_providers, order);
    }
    for (size_t index = object->providers.count; follows_providers && index-- > 0;) {
        visit(object->providers.items[index], true, order);
    }
    append(order, object);
}

/* Users come before what they use, and the program is left out. */
static struct object_list sorted(const struct object_list *objects, bool follows_providers) {
    struct object_list order = {0};
    for (size_t index = objects->count; index-- > 0;) visit(objects->items[index], follows_providers, &order);
    struct object_list reversed = {0};
    for (size_t index = order.count; index-- > 0;) {
        order.items[index]->is_sorted = false;
        append(&reversed, order.items[index]);
    }
    __libc_free(order.items);
    return reversed;
}

/* Takes the list over. */
static struct object_list with_first(struct object *first, struct object_list others) {
    struct object_list list = {0};
    append(&list, first);
    for (size_t index = 0; index < others.count; index++) append(&list, others.items[index]);
    __libc_free(others.items);
    return list;
}

/* Constructors run from the end of this. Even in a cycle the root's come last. */
struct object_list order_for_construction(struct object *root) {
    return with_first(root, sorted(root->family.count > 0 ? &root->family : &root->dependencies, false));
}

struct object_list order_for_destruction(const struct object_list *objects) {
    bool has_providers = false;
    for (size_t index = 0; index < objects->count; index++) has_providers |= objects->items[index]->providers.count > 0;
    struct object_list order = sorted(objects, true);
    if (has_providers) {
        /* Where a library refers back to its user, what the user says it needs counts for more. */
        struct object_list first_order = order;
        order = sorted(&first_order, false);
        __libc_free(first_order.items);
    }
    return with_first(&program, order);
}
