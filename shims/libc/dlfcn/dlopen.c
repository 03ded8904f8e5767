/* The runtime aborts where it cannot load a library, so those cases are answered here. */
#include "thread.h"

#include <dlfcn.h>
#include <stdio.h>

HOST_FUNCTION("dlopen") int host_dlopen(const char *file, int mode);
HOST_FUNCTION("dlsym") int host_dlsym(void *handle, const char *name);
HOST_FUNCTION("dlclose") int host_dlclose(void *handle);

/* Defined only in libc.so. */
extern const char __lind_cc_is_shared __attribute__((weak, visibility("hidden")));

static _Thread_local char message[256];
static _Thread_local bool has_message;

static void *fail(const char *subject, const char *reason) {
    snprintf(message, sizeof message, "%.160s: %s", subject, reason);
    has_message = true;
    return NULL;
}

static void *outcome_of(int outcome, const char *subject) {
    /* By the number that the runtime gives each. */
    static const char *const reasons[] = {
        [1] = "cannot open shared object file", [2] = "not a WebAssembly module", [3] = "not a shared library",
        [4] = "cannot load a library that it needs", [5] = "it needs a symbol that is not defined", [6] = "invalid handle",
        [7] = "undefined symbol", [8] = "the library is not open",
    };
    if (!is_host_error(outcome)) return (void *)outcome;
    return fail(subject, (size_t)-outcome < COUNT_OF(reasons) ? reasons[-outcome] : "the runtime's loader failed");
}

void *dlopen(const char *file, int mode) {
    if (!file) return fail("dlopen", "the runtime has no handle for the program itself");
    if (!&__lind_cc_is_shared) return fail(file, "a static program cannot load libraries");
    if (has_had_threads) return fail(file, "the runtime cannot load a library once the process has had a second thread");
    return outcome_of(host_dlopen(file, mode), file);
}

void *dlsym(void *handle, const char *name) {
    if (!&__lind_cc_is_shared || handle == RTLD_NEXT) return fail(name, "undefined symbol");
    return outcome_of(host_dlsym(handle, name), name);
}

/* There are no symbol versions. */
void *dlvsym(void *handle, const char *name, const char *version) { return dlsym(handle, name); }

int dlclose(void *handle) {
    if (&__lind_cc_is_shared) return host_dlclose(handle);
    fail("dlclose", "invalid handle");
    return -1;
}

char *dlerror(void) {
    char *result = has_message ? message : NULL;
    has_message = false;
    return result;
}
