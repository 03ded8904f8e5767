/* A library's own atexit, so that its handlers run when it is closed. */
__attribute__((visibility("default"))) int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
extern char __dso_handle __attribute__((visibility("hidden")));

static void call(void *handler) { ((void (*)(void))handler)(); }

int atexit(void (*handler)(void)) { return __cxa_atexit(call, handler, &__dso_handle); }
