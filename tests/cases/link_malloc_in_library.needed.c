#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

volatile int allocations;

void *malloc(size_t size) {
    static void *(*next)(size_t);
    if (!next) next = dlsym(RTLD_NEXT, "malloc");
    allocations++;
    return next(size);
}
