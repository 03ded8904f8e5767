/* A module's destructors. As on Linux they run after all exit handlers, or when it is closed. The
   compiler hands each one over from a constructor of the same priority. */
#include "module.h"

enum { DEFAULT_PRIORITY = 65535 };

/* src/driver/conventions/startup.rs writes these. */
struct destructor {
    struct destructor *earlier;
    void (*run)(void);
    int priority;
};

__attribute__((visibility("default"))) int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
__attribute__((visibility("default"))) void __cxa_finalize(void *module);
extern char __dso_handle __attribute__((visibility("hidden")));

static struct destructor *latest;

void __lind_cc_add_destructor(struct destructor *destructor) {
    destructor->earlier = latest;
    latest = destructor;
}

static void run_down_to(int priority) {
    while (latest && latest->priority >= priority) {
        struct destructor *next = latest;
        latest = next->earlier;
        next->run();
    }
}

static void run_at_exit(void *unused) { run_down_to(0); }

#ifdef DYNAMIC
/* The exit handlers that are left by now come between the two kinds. */
static void run_for_loader(void) {
    run_down_to(DEFAULT_PRIORITY);
    __cxa_finalize(&__dso_handle);
    run_down_to(0);
}
#endif

__attribute__((constructor(0))) static void announce(void) {
#ifdef DYNAMIC
    if (__lind_cc_attach) return __lind_cc_set_destructor(__lind_cc_module, run_for_loader);
#endif
    __cxa_atexit(run_at_exit, 0, &__dso_handle);
}
