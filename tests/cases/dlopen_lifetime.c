/* A plugin is constructed once, outlives all but its last dlclose, and starts afresh after that. */
#include <dlfcn.h>
#include <stdio.h>

static int count(void *plugin) { return ((int (*)(void))dlsym(plugin, "count"))(); }

int main(void) {
    printf("loaded %d\n", dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) != NULL);
    for (int round = 0; round < 2; round++) {
        void *first = dlopen("./plugin.so", RTLD_NOW), *second = dlopen("./plugin.so", RTLD_LAZY);
        printf("same %d, count %d\n", first == second, count(first));
        dlclose(first);
        printf("count %d\n", count(second));
        dlclose(second);
        printf("loaded %d\n", dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) != NULL);
    }
    dlclose(dlopen("./plugin.so", RTLD_NOW | RTLD_NODELETE));
    puts("end of main");
}
