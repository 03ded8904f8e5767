/* The host instantiates no library once a process has had a second thread. So just before the
   first one, the libraries that the program may yet open are instantiated and left dormant. A later
   dlopen, from any thread, only has to bind and construct them. */
#include "loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "processes.h"

enum {
    DEEPEST_FOLDER = 8,
    /* Of the files that nobody named. The engine must compile them all. */
    MOST_GUESSED_BYTES = 24 << 20,
};

struct walk {
    int depth;
    /* Null if there is no limit. */
    off_t *bytes_left;
    /* If not null, only the folders whose names start with this are looked into. */
    const char *package;
};

static bool is_library_name(const char *name) {
    const char *suffix = strstr(name, ".so");
    return suffix && (suffix[3] == '\0' || suffix[3] == '.');
}

static void instantiate_ahead(const char *path, off_t *bytes_left) {
    struct object *object = object_at(path);
    /* A foreign library would run its constructors. */
    if (!object || object->is_instantiated || object->is_foreign) return;
    if (bytes_left && object->file.st_size > *bytes_left) return;
    if (bytes_left) *bytes_left -= object->file.st_size;
    object->requester = &program;
    load_family(object, NULL);
}

static void visit_entry(const char *folder, const struct dirent64 *entry, const struct walk *walk);

/* opendir would use the program's malloc. */
static bool visit_path(const char *path, void *context) {
    const struct walk *walk = context;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        if (errno == ENOTDIR) instantiate_ahead(path, walk->bytes_left);
        return false;
    }
    _Alignas(struct dirent64) char entries[PAGE];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (char *next = entries; next < entries + size; next += ((struct dirent64 *)next)->d_reclen) {
            visit_entry(path, (struct dirent64 *)next, walk);
        }
    }
    close(fd);
    return false;
}

static void visit_entry(const char *folder, const struct dirent64 *entry, const struct walk *walk) {
    const char *name = entry->d_name;
    char path[PATH_MAX];
    if (name[0] == '.' || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return;
    if (entry->d_type != DT_DIR) {
        if (!walk->package && is_library_name(name)) instantiate_ahead(path, walk->bytes_left);
    } else if (walk->depth > 0 && (!walk->package || strncmp(name, walk->package, strlen(walk->package)) == 0)) {
        visit_path(path, &(struct walk){walk->depth - 1, walk->bytes_left});
    }
}

static void guess_plugins(void) {
    off_t bytes_left = MOST_GUESSED_BYTES;
    struct walk flat = {0, &bytes_left};
    for (size_t index = 0, count = all_objects.count; index < count; index++) {
        const struct object *object = all_objects.items[index];
        if (object->open_count > 0 && object != &libc) for_each_folder("$ORIGIN", object, visit_path, &flat);
    }
    /* By convention bin/python3 keeps its own under lib/python*. */
    const char *name = strrchr(program.path, '/') + 1;
    char *package = copy_text(name, strcspn(name, "0123456789.-"));
    if (*package) for_each_folder("$ORIGIN/../lib", &program, visit_path, &(struct walk){DEEPEST_FOLDER, &bytes_left, package});
    __libc_free(package);

    for_each_folder("$ORIGIN:.:$ORIGIN/plugins:plugins:$ORIGIN/modules:modules", &program, visit_path, &flat);
    for_each_folder(library_path, &program, visit_path, &flat);
    for_each_run_path(&program, visit_path, &flat);
}

void prepare_loader_for_threads(void) {
    bool may_open = false;
    for (size_t index = 0; index < all_objects.count; index++) {
        may_open |= all_objects.items[index]->flags & MODULE_OPENS_LIBRARIES;
    }
    if (!may_open) return;

    lock_loader();
    int saved_errno = errno;
    const char *named = getenv("LIND_PLUGIN_PATH");
    if (named) {
        for_each_folder(named, &program, visit_path, &(struct walk){DEEPEST_FOLDER});
    } else {
        guess_plugins();
    }
    list_plugins_with_thread_locals();
    dlerror();
    errno = saved_errno;
    unlock_loader();
}
