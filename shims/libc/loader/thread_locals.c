/* The host gives a thread its copy of every instance's thread-local storage when it starts. A plugin
   that is opened later, or again, must have fresh variables in all of those copies. */
#include "loader.h"

#include "processes.h"

/* Where one thread has the storage of each of `plugins`. */
struct copies {
    struct copies *next;
    char *storage[];
};

/* The objects that have such storage and may come and go. Fixed while there are threads. */
static struct object_list plugins;
/* Not the loader's own lock: a constructor may wait for a thread that it starts. */
static pthread_mutex_t mutex;
static struct copies *threads;
static _Thread_local struct copies *own_copies;

static size_t size_in(const struct object *object) { return object->module ? object->module->thread_size : 0; }

void list_plugins_with_thread_locals(void) {
    /* A child of fork starts over. */
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads = NULL;
    plugins.count = 0;
    for (size_t index = 0; index < all_objects.count; index++) {
        struct object *object = all_objects.items[index];
        if (size_in(object) > 0 && !contains(&program.family, object)) append(&plugins, object);
    }
    show_thread_to_loader();
}

void show_thread_to_loader(void) {
    if (plugins.count == 0) return;
    own_copies = allocate(sizeof *own_copies + plugins.count * sizeof *own_copies->storage);
    pthread_mutex_lock(&mutex);
    for (size_t index = 0; index < plugins.count; index++) {
        const struct object *plugin = plugins.items[index];
        char *storage = own_copies->storage[index] = plugin->module->thread_base();
        /* It may have been bound since the host made this thread's copy. */
        bool is_new = current_thread() != main_thread && plugin->fresh_thread_locals;
        if (is_new) memcpy(storage, plugin->fresh_thread_locals, size_in(plugin));
    }
    own_copies->next = threads;
    threads = own_copies;
    pthread_mutex_unlock(&mutex);
}

void hide_thread_from_loader(void) {
    if (!own_copies) return;
    pthread_mutex_lock(&mutex);
    struct copies **link = &threads;
    while (*link != own_copies) link = &(*link)->next;
    *link = own_copies->next;
    pthread_mutex_unlock(&mutex);
    __libc_free(own_copies);
}

void refresh_thread_locals(struct object *object) {
    if (object->fresh_thread_locals) memcpy(object->module->thread_base(), object->fresh_thread_locals, size_in(object));
}

void spread_thread_locals(struct object *object) {
    size_t size = size_in(object);
    if (size == 0 || contains(&program.family, object)) return;
    if (has_had_threads) pthread_mutex_lock(&mutex);
    __libc_free(object->fresh_thread_locals);
    object->fresh_thread_locals = copy_text(object->module->thread_base(), size);
    if (!has_had_threads) return;
    for (size_t index = 0; index < plugins.count; index++) {
        if (plugins.items[index] != object) continue;
        for (struct copies *thread = threads; thread; thread = thread->next) {
            memcpy(thread->storage[index], object->fresh_thread_locals, size);
        }
    }
    pthread_mutex_unlock(&mutex);
}

int count_thread_bases(void) {
    if (!program.module || has_foreign_code) return -ENOSYS;
    int count = 0;
    for (const struct module *module = latest_module; module; module = module->earlier, count++) {
        if (module->thread_size > 0 && !(module->flags & MODULE_SETS_THREAD_BASE)) return -ENOSYS;
    }
    return count;
}

void save_thread_bases(char **bases) {
    for (const struct module *module = latest_module; module; module = module->earlier) *bases++ = module->thread_base();
}

void restore_thread_bases(char *const *bases) {
    for (const struct module *module = latest_module; module; module = module->earlier, bases++) {
        if (module->thread_size > 0) module->set_thread_base(*bases);
    }
}
