/* What dlopen and dlsym find depends on who calls them, and WebAssembly has no return address to
   tell that by. So each module that uses them gets its own. */
#include "module.h"

#define FROM_LIBC(name) __attribute__((import_module("env"), import_name(#name), visibility("default")))

FROM_LIBC(dlopen) void *__lind_cc_plain_dlopen(const char *file, int mode);
FROM_LIBC(dlsym) void *__lind_cc_plain_dlsym(void *handle, const char *name);

__attribute__((weak)) void *dlopen(const char *file, int mode) {
    return __lind_cc_attach ? __lind_cc_dlopen(__lind_cc_module, file, mode) : __lind_cc_plain_dlopen(file, mode);
}

__attribute__((weak)) void *dlsym(void *handle, const char *name) {
    return __lind_cc_attach ? __lind_cc_dlsym(__lind_cc_module, handle, name) : __lind_cc_plain_dlsym(handle, name);
}

/* There are no symbol versions. */
__attribute__((weak)) void *dlvsym(void *handle, const char *name, const char *version) { return dlsym(handle, name); }
