/* A function that nobody defines stops RTLD_NOW, and RTLD_LAZY only if it is called. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    printf("%d %s\n", plugin != NULL, strstr(dlerror(), "undefined"));
    plugin = dlopen("./plugin.so", RTLD_LAZY);
    int (*maybe_call)(int) = dlsym(plugin, "maybe_call");
    printf("%d\n", maybe_call(0));
    fflush(stdout);
    if (fork() == 0) return maybe_call(1);
    int status;
    wait(&status);
    printf("status %d\n", WEXITSTATUS(status));
}
