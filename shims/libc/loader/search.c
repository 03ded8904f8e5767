/* From the name of a library to its object, in the order of ld.so. */
#include "loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "paths.h"
#include "processes.h"

/* Lind's own toolchain leaves libraries in the root. */
static const char standard_folders[] =
    "/usr/local/lib:/lib/wasm32-linux-gnu:/usr/lib/wasm32-linux-gnu:/lib:/usr/lib:/";
/* Where a needed library is looked for last, so that an installed tree can be moved. */
static const char nearby_folders[] = "$ORIGIN:$ORIGIN/../lib";

const char *library_path = "";

struct search {
    const char *name;
    struct object *found;
    bool has_met_other_file;
};

/* Returns the length of $ORIGIN at the start of the text, or zero. */
static size_t origin_at(const char *text) {
    if (strncmp(text, "${ORIGIN}", 9) == 0) return 9;
    return strncmp(text, "$ORIGIN", 7) == 0 ? 7 : 0;
}

/* Makes an absolute path of `length` bytes of text, with $ORIGIN expanded. */
static bool expand(char *path, const char *text, size_t length, const struct object *origin) {
    char *end = path, *limit = path + PATH_MAX - 1;
    if (text[0] != '/' && !origin_at(text)) {
        if (!getcwd(path, PATH_MAX - 1)) return false;
        end += strlen(path);
        if (end[-1] != '/') *end++ = '/';
    }
    for (const char *next = text; next < text + length;) {
        size_t variable = origin_at(next);
        const char *part = variable ? origin->path : next, *slash = variable ? strrchr(part, '/') : NULL;
        size_t size = variable ? (slash ? slash - part : 0) : 1;
        if (size > (size_t)(limit - end)) return false;
        end = mempcpy(end, part, size);
        next += variable ?: 1;
    }
    *end = 0;
    return true;
}

bool for_each_folder(const char *list, const struct object *origin, folder_visitor *visit, void *context) {
    char folder[PATH_MAX];
    for (const char *entry = list; *entry; entry += *entry == ':') {
        size_t length = strcspn(entry, ":");
        if (expand(folder, entry, length, origin) && visit(folder, context)) return true;
        entry += length;
    }
    return false;
}

bool for_each_run_path(const struct object *object, folder_visitor *visit, void *context) {
    for (const char *entry = object->run_paths; *entry; entry = next_string(entry)) {
        if (for_each_folder(entry, object, visit, context)) return true;
    }
    return false;
}

/* A library's module name is its soname, '#' and a hash. */
static bool goes_by(const struct object *object, const char *name) {
    size_t length = strlen(name);
    if (strncmp(object->module_name, name, length) == 0 && object->module_name[length] == '#') return true;
    return object->requested_name && strcmp(object->requested_name, name) == 0;
}

static struct object *find_loaded(const char *name) {
    static const char *const parts_of_libc[] = {"libc", "libm", "libdl", "libpthread", "librt", "libutil", "libresolv"};
    const char *file = strncmp(name, "/lib/", 5) == 0 ? name + 5 : name, *suffix = strstr(file, ".so");
    for (size_t index = 0; suffix && index < COUNT_OF(parts_of_libc); index++) {
        size_t length = strlen(parts_of_libc[index]);
        if (file + length == suffix && strncmp(file, parts_of_libc[index], length) == 0) return &libc;
    }
    for (size_t index = 0; index < all_objects.count; index++) {
        struct object *object = all_objects.items[index];
        if ((object->state != OBJECT_DORMANT || object->is_joining) && goes_by(object, name)) return object;
    }
    return NULL;
}

/* An open object stands for its file whatever is in that now. A dormant one must still match it. */
static struct object *find_known(const struct object *read) {
    if (strcmp(read->module_name, libc.module_name) == 0) return &libc;
    struct object *with_same_contents = NULL;
    for (size_t index = 0; index < all_objects.count; index++) {
        struct object *object = all_objects.items[index];
        bool is_dormant = object->state == OBJECT_DORMANT && !object->is_joining;
        bool has_same_contents = strcmp(object->module_name, read->module_name) == 0;
        if (is_same_file(&object->file, &read->file) && (!is_dormant || has_same_contents)) return object;
        /* One that the host preloaded has no file that we know. */
        bool is_free = *object->path ? is_dormant && object->open_count == 0 && object->fresh_data : true;
        if (has_same_contents && !read->is_foreign && is_free) with_same_contents = object;
    }
    return with_same_contents;
}

struct object *object_at(const char *path) {
    struct object read = {.path = "", .module_name = "", .needed_names = "", .run_paths = ""};
    if (!read_file(path, &read)) return NULL;
    struct object *object = find_known(&read);
    if (!object) {
        object = new_object();
        *object = read;
    } else if (!read.is_foreign) {
        __libc_free((void *)read.module_name);
    }
    if ((object->state == OBJECT_DORMANT || !*object->path) && strcmp(object->path, path) != 0) {
        object->path = copy_text(path, strlen(path));
    }
    object->file = read.file;
    return object;
}

/* As on Linux, a file for another machine is passed over: LD_LIBRARY_PATH may hold both kinds. */
static bool try_path(const char *path, struct search *search) {
    if (access(path, F_OK) != 0) return false;
    search->found = object_at(path);
    search->has_met_other_file |= !search->found;
    return search->found;
}

static bool try_folder(const char *folder, void *context) {
    struct search *search = context;
    char path[PATH_MAX];
    const char *separator = strcmp(folder, "/") == 0 ? "" : "/";
    return snprintf(path, sizeof path, "%s%s%s", folder, separator, search->name) < PATH_MAX && try_path(path, search);
}

static bool search_folders(struct search *search, const struct object *requester, bool is_needed) {
    if (for_each_folder(library_path, &program, try_folder, search)) return true;
    if (for_each_run_path(requester, try_folder, search)) return true;
    if (for_each_folder(shared->library_path, &program, try_folder, search)) return true;
    if (for_each_folder(standard_folders, &program, try_folder, search)) return true;

    /* ld.so would give up here, unless those that asked for the requester have the older kind of run path. */
    for (const struct object *earlier = requester->requester; earlier; earlier = earlier->requester) {
        if (for_each_run_path(earlier, try_folder, search)) return true;
    }
    /* A foreign program was written for the host's dlopen, which takes any name for a path. */
    if (!is_needed) return program.is_foreign && try_folder(".", search);

    char real_path[PATH_MAX];
    if (!realpath(requester->path, real_path)) return false;
    const struct object real = {.path = real_path, .run_paths = requester->run_paths};
    return for_each_run_path(&real, try_folder, search) || for_each_folder(nearby_folders, &real, try_folder, search);
}

struct object *find_object(const char *name, struct object *requester, bool is_needed) {
    struct search search = {.name = name, .found = origin_at(name) ? NULL : find_loaded(name)};
    if (search.found) return search.found;
    char path[PATH_MAX];
    if (!strchr(name, '/')) {
        search_folders(&search, requester, is_needed);
    } else if (expand(path, name, strlen(name), requester)) {
        try_path(path, &search);
    }

    struct object *object = search.found;
    if (!object && search.has_met_other_file) {
        fail("%s: it is not a WebAssembly module", name);
    } else if (!object) {
        fail("%s: cannot open shared object file: No such file or directory", name);
    } else if (object->state == OBJECT_DORMANT && !object->is_joining) {
        __libc_free(object->requested_name);
        object->requested_name = copy_text(name, strlen(name));
        object->requester = is_needed ? requester : &program;
    }
    return object;
}
