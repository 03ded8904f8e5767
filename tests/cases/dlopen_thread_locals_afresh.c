/* A plugin that is opened, or opened again, has fresh thread-local variables in every running thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *plugin;

static void report(const char *who) { printf("%s: %d\n", who, ((int (*)(void))dlsym(plugin, "count"))()); }

static void *open_twice(void *unused) {
    for (int round = 0; round < 2; round++) {
        if (plugin) dlclose(plugin);
        plugin = dlopen("./plugin.so", RTLD_NOW);
        report("thread");
        report("thread");
    }
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, open_twice, NULL);
    pthread_join(thread, NULL);
    report("main");
}
