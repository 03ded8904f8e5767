/* Has the host instantiate a library. */
#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runner.h"
#include "thread.h"

HOST_FUNCTION("dlopen") int host_dlopen(const char *file, int mode);
HOST_FUNCTION("dlclose") int host_dlclose(int handle);

static bool open_in_host(struct object *object, const char *path, int scope) {
    /* By the number that the runtime gives each. */
    static const char *const reasons[] = {
        [1] = "cannot open shared object file",
        [2] = "it is damaged, or was precompiled for another runtime",
        [3] = "it is not a shared library",
    };
    if (object->is_foreign) note_foreign_code();
    /* A handler could not fork or exit from within the host's call. */
    defer_signals();
    arriving = object->is_foreign ? NULL : object;
    /* This has a library of lind-cc 0.1.0 leave its constructors until those that it needs have run theirs. */
    char **environment = environ;
    if (object->is_foreign && *object->needed_names) environ = NULL;
    /* The host tells foreign libraries apart by their files. */
    char machine_code[PATH_MAX];
    int outcome = host_dlopen(object->is_foreign ? path : find_machine_code(path, machine_code), RTLD_NOW | scope);
    if (!environ) environ = environment;
    arriving = NULL;
    allow_signals();
    if (is_host_error(outcome)) {
        bool is_known = (size_t)-outcome < COUNT_OF(reasons);
        return fail("%s: %s", object->path, is_known ? reasons[-outcome] : "the runtime cannot satisfy its imports");
    }
    object->is_instantiated = true;
    if (object->is_foreign) {
        object->host_handle = outcome;
        const struct waiting_library *waiting = take_waiting_libraries();
        if (waiting) object->construct = waiting->construct;
    } else {
        /* This unloads nothing. The host only forgets the file's inode, which another may get. */
        host_dlclose(outcome);
    }
    return true;
}

static bool has_twin(const struct object *object) {
    for (size_t index = 0; index < all_objects.count; index++) {
        const struct object *other = all_objects.items[index];
        if (other->module && strcmp(other->module_name, object->module_name) == 0) return true;
    }
    return false;
}

/* A module's name ends in a hash, and stands in its description and in the host's record. */
static bool write_renamed(int fd, const char *file, size_t size, const char *name) {
    static unsigned copies;
    char ending[9];
    snprintf(ending, sizeof ending, "~%07x", ++copies);
    size_t length = strlen(name), ending_length = strlen(ending);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, file + done, size - done);
        if (written <= 0) return false;
        done += written;
    }
    for (const char *next = file; (next = memmem(next, file + size - next, name, length));) {
        next += length;
        if (pwrite(fd, ending, ending_length, next - file - ending_length) < 0) return false;
    }
    return true;
}

/* Two files with the same contents are two libraries, but the host allows a module's name only once. */
static bool open_renamed_copy(struct object *object) {
    char path[] = P_tmpdir "/lind-cc-library-XXXXXX";
    struct stat status;
    const char *file = map_file(object->path, &status);
    int fd = file ? mkstemp(path) : -1;
    bool is_written = fd >= 0 && write_renamed(fd, file, status.st_size, object->module_name);
    bool is_open = is_written ? open_in_host(object, path, RTLD_LOCAL) : fail("%s: cannot copy it to " P_tmpdir ": %m", object->path);
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    if (file) munmap((void *)file, status.st_size);
    return is_open;
}

/* A foreign module imports functions from "env", and the host offers those of a global library under
   the path that it was opened by. */
static bool open_as_env(struct object *object) {
    char folder[] = P_tmpdir "/lind-cc-library-XXXXXX", link[sizeof folder + 4], earlier[PATH_MAX];
    if (!getcwd(earlier, sizeof earlier) || !mkdtemp(folder)) return open_in_host(object, object->path, RTLD_LOCAL);
    stpcpy(stpcpy(link, folder), "/env");
    defer_signals();
    bool is_ready = symlink(object->path, link) == 0 && chdir(folder) == 0;
    bool is_open = is_ready ? open_in_host(object, "env", RTLD_GLOBAL) : fail("%s: %m", link);
    chdir(earlier);
    allow_signals();
    unlink(link);
    rmdir(folder);
    return is_open;
}

/* For the forwarders, which know their functions' slots from here on. */
__attribute__((visibility("default"))) uintptr_t __lind_cc_table_base(void) { return libc.module->table_base; }

/* A foreign library has the host bind all of its calls, but lind-run may have shown that only the core
   of libc.so. It then has a library of forwarders, with the other names. */
static bool complete_names_in_host(void) {
    static struct object forwarders = {.is_foreign = true, .needed_names = ""};
    bool host_lacks_names = false;
    for (uint32_t index = 0; index < libc.module->symbol_count; index++) {
        host_lacks_names |= symbols_of(libc.module)[index].flags & SYMBOL_UNKNOWN_TO_HOST;
    }
    if (!host_lacks_names || forwarders.is_instantiated) return true;
    char machine_code[PATH_MAX];
    forwarders.path = find_machine_code("/run/lind-cc/libc-forwarders.so", machine_code);
    return open_as_env(&forwarders);
}

static const char *find_obstacle(const struct object *object) {
    if (object->flags & MODULE_IS_PROGRAM) return "cannot dynamically load an executable";
    if (has_had_threads) {
        return "the runtime cannot load a library once the process has had a second thread; "
               "name its folder in LIND_PLUGIN_PATH";
    }
    if (object->is_foreign) return NULL;
    if ((object->flags ^ libc.flags) & MODULE_HAS_UNIFORM_ABI) return "it has another function-pointer ABI than libc.so";
    if ((object->flags & MODULE_NEEDS_TAG) && !program.is_foreign && !(program.flags & MODULE_SHARES_TAG)) {
        return "it uses C++ exceptions, and the program was linked with no library that does; link the program again";
    }
    return NULL;
}

bool instantiate(struct object *object, bool serves_foreign) {
    if (object->is_instantiated) return true;
    const char *obstacle = find_obstacle(object);
    if (obstacle) return fail("%s: %s", object->path, obstacle);
    if (object->is_foreign && !complete_names_in_host()) return false;
    if (!object->is_foreign && has_twin(object)) return open_renamed_copy(object);
    return serves_foreign ? open_as_env(object) : open_in_host(object, object->path, RTLD_LOCAL);
}
