/* The cleanups of a C program run when an exception of its C++ plugin passes them. Flags: -fexceptions */
#include <dlfcn.h>
#include <stdio.h>

typedef void Action(void);

static Action *thrower;

static void report(const int *number) { printf("cleanup %d\n", *number); }

static void between(void) {
    int number __attribute__((cleanup(report))) = 7;
    thrower();
}

int main(void) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    if (!plugin) return 1;
    thrower = (Action *)dlsym(plugin, "throw_one");
    ((void (*)(Action *))dlsym(plugin, "catch_from"))(between);
}
