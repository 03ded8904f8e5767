/* Linked into libc.a alone, in place of the loader. The runtime has none for a static program. */
#include "processes.h"

#include <dlfcn.h>
#include <stdio.h>

#include "../../runtime/runtime.h"

static _Thread_local char message[256];
static _Thread_local bool has_message;

static void *refuse(const char *subject) {
    snprintf(message, sizeof message, "%.160s: a static program cannot load libraries", subject ?: "dlopen");
    has_message = true;
    return NULL;
}

void *dlopen(const char *file, int mode) { return refuse(file); }
void *dlsym(void *handle, const char *name) { return refuse(name); }
void *dlvsym(void *handle, const char *name, const char *version) { return refuse(name); }
int dladdr(const void *pointer, Dl_info *info) { return 0; }

int dlclose(void *handle) {
    refuse("dlclose");
    return -1;
}

char *dlerror(void) {
    char *result = has_message ? message : NULL;
    has_message = false;
    return result;
}

void start_foreign_program(void) {}
void prepare_loader_for_threads(void) {}
void show_thread_to_loader(void) {}
void hide_thread_from_loader(void) {}
void free_loader_in_child(void) {}

int count_thread_bases(void) { return 1; }
void save_thread_bases(char **bases) { *bases = __builtin_wasm_tls_base(); }
void restore_thread_bases(char *const *bases) { set_thread_base(*bases); }
