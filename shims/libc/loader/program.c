/* The start of a dynamic program. */
#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "processes.h"

enum { STATUS_NOT_LOADED = 127 };

_Noreturn void give_up(const char *what) {
    const char *reason = dlerror();
    dprintf(STDERR_FILENO, "%s: %s: %s\n", program_invocation_name, what, reason);
    _exit(STATUS_NOT_LOADED);
}

/* The host starts in the root folder. */
static const char *find_own_path(void) {
    char named[PATH_MAX], real[PATH_MAX];
    snprintf(named, sizeof named, "%s%s", program_path[0] == '/' ? "" : "/", program_path);
    bool has_origin = *program.needed_names || (program.flags & MODULE_OPENS_LIBRARIES);
    const char *path = has_origin && realpath(named, real) ? real : named;
    return copy_text(path, strlen(path));
}

static void add_preloads(struct object_list *preloads, const char *names) {
    /* Spaces separate names too, but not in a list that has colons. */
    const char *separator = strchr(names, ':') ? ":" : " ";
    for (const char *next = names; *(next += strspn(next, separator));) {
        char *name = copy_text(next, strcspn(next, separator));
        next += strlen(name);
        /* One that is missing is passed over, as on Linux. It may be meant for the host's programs. */
        struct object *object = find_object(name, &program, true);
        if (object && object != &libc) append(preloads, object);
        __libc_free(name);
    }
}

static void look_for_foreign_libraries(const struct module *module) {
    if (!module) return;
    module->read_host_cells();
    for (uint32_t index = 0; !host_has_foreign_libraries && index < module->reference_count; index++) {
        host_has_foreign_libraries = is_from_foreign(module, &references_of(module)[index]);
    }
}

/* Returns the libraries that the host loaded before the program, and those that LD_PRELOAD names. */
static struct object_list register_first_objects(void) {
    adopt_waiting_libraries();
    struct object_list preloads = {0};
    for (size_t index = 0; index < all_objects.count; index++) {
        all_objects.items[index]->is_joining = true;
        append(&preloads, all_objects.items[index]);
    }
    if (program.is_foreign) program.module_name = program.needed_names = program.run_paths = "";
    program.path = find_own_path();
    libc.path = "/lib/libc.so";
    append(&all_objects, &program);
    append(&all_objects, &libc);
    if (!program.is_foreign) look_for_foreign_libraries(program.module);

    const char *folders = getenv("LD_LIBRARY_PATH") ?: "";
    library_path = copy_text(folders, strlen(folders));
    add_preloads(&preloads, getenv("LD_PRELOAD") ?: "");
    return preloads;
}

/* The host's stack has a fixed size. */
static char *make_stack(size_t size) {
    if (size <= MAIN_STACK_SIZE) return NULL;
    uint64_t mapped = round_to_pages(size) + PAGE;
    char *guard = mapped <= INT_MAX ? mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                    : MAP_FAILED;
    if (guard == MAP_FAILED) {
        fail("there is no room for %zu bytes", size);
        give_up("cannot make the stack");
    }
    mprotect(guard, PAGE, PROT_NONE);
    main_thread->stack = guard + PAGE;
    main_thread->stack_size = mapped - PAGE;
    return guard + mapped;
}

char *__lind_cc_load_libraries(void) {
    int saved_errno = errno;
    struct object_list preloads = register_first_objects();
    if (!load_family(&program, &preloads)) give_up("error while loading shared libraries");
    __libc_free(preloads.items);

    for (size_t index = 0; index < program.family.count; index++) append(&global_scope, program.family.items[index]);
    const char *binds_now = getenv("LD_BIND_NOW");
    if (!wake_family(&program, binds_now && *binds_now ? RTLD_NOW : RTLD_LAZY)) give_up("symbol lookup error");
    errno = saved_errno;
    return program.module ? make_stack(program.module->stack_size) : NULL;
}

void __lind_cc_run_constructors(void) {
    /* The host was given its libraries in an order that suits them. */
    for (size_t index = 0; all_objects.items[index] != &program; index++) construct_family(all_objects.items[index]);
    construct_family(&program);
    destroy_objects_at_exit();
}

void start_foreign_program(void) {
    if (!program.is_foreign || program.state != OBJECT_DORMANT) return;
    __lind_cc_load_libraries();
    __lind_cc_run_constructors();
}
