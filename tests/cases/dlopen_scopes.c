/* What dlsym and dladdr find, before and after a plugin becomes global. Flags: -rdynamic */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int everywhere(void) { return 1; }
int in_needed(void);
static int unnamed;

static int call(void *handle, const char *name) {
    int (*function)(void) = dlsym(handle, name);
    return function ? function() : 0;
}

static void describe(const void *address) {
    Dl_info info;
    if (!dladdr(address, &info)) return (void)puts("nowhere");
    printf("%s %s %d\n", strrchr(info.dli_fname, '/') + 1, info.dli_sname ?: "-", info.dli_saddr == address);
}

int main(void) {
    void *self = dlopen(NULL, RTLD_NOW), *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
    printf("everywhere %d %d %d %d\n", call(RTLD_DEFAULT, "everywhere"), call(self, "everywhere"),
           call(RTLD_NEXT, "everywhere"), call(plugin, "everywhere"));
    printf("one address %d %d\n", dlsym(self, "in_needed") == in_needed, dlsym(plugin, "puts") == puts);
    printf("from the plugin %d\n", call(plugin, "calls_everywhere"));

    printf("local %d", call(RTLD_DEFAULT, "in_plugin"));
    printf(", message %d", strstr(dlerror(), "undefined symbol: in_plugin") != NULL);
    printf(", then none %d\n", dlerror() == NULL);
    dlopen("./plugin.so", RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
    printf("global %d %d\n", call(RTLD_DEFAULT, "in_plugin"), call(self, "in_plugin"));

    int *table = dlsym(plugin, "table"), on_stack;
    printf("data %d\n", table[2]);
    describe(table);
    describe(table + 1);
    describe(in_needed);
    describe(&unnamed);
    describe(&on_stack);
    printf("libm %g\n", ((double (*)(double))dlsym(dlopen("libm.so.6", RTLD_LAZY), "cos"))(0));
}
