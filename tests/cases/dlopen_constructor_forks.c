/* A constructor that dlopen runs can fork, and can exit. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    printf("opened in the child, value %d\n", *(int *)dlsym(plugin, "value"));
}
