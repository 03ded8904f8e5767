/* A thread opens a plugin, and threads that are older and newer than that use it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static int (*count)(void);
static pthread_barrier_t opened;

static void *use_plugin(void *name) {
    count();
    printf("%s %d\n", (char *)name, count());
    return NULL;
}

static void *wait_and_use(void *name) {
    pthread_barrier_wait(&opened);
    return use_plugin(name);
}

static void *open_and_use(void *name) {
    puts("opening");
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    if (!plugin) puts(dlerror());
    count = dlsym(plugin, "count");
    return use_plugin(name);
}

int main(void) {
    pthread_t older, opener, newer;
    pthread_barrier_init(&opened, NULL, 2);
    pthread_create(&older, NULL, wait_and_use, "older");
    pthread_create(&opener, NULL, open_and_use, "opener");
    pthread_join(opener, NULL);
    pthread_barrier_wait(&opened);
    pthread_join(older, NULL);
    pthread_create(&newer, NULL, use_plugin, "newer");
    pthread_join(newer, NULL);
    use_plugin("main");
}
