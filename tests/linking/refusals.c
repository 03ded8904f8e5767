/* Goes where the host aborts: to two files with the same module, and to a new one after a thread. */
#include "runtime.h"

char *dlerror(void);
char *strstr(const char *text, const char *part);

#ifdef PLUGIN
int count(void) {
    static int calls;
    return ++calls;
}
#else
static int count_in(const char *file) {
    void *handle = dlopen(file, NOW);
    if (!handle) SAY("%s\n", dlerror());
    return ((int (*)(void))dlsym(handle, "count"))();
}

static void open_late(void) {
    SAY("%d\n", count_in("./found.so"));
    SAY("%s\n", dlopen("./unguessed", NOW) ? "opened" : strstr(dlerror(), "second thread") ? "refused" : "failed");
}

void forget_addresses(void) {}

int main(void) {
    for (int round = 0; round < 2; round++) SAY("%d %d\n", count_in("./one.so"), count_in("./two.so"));
    in_thread(open_late);
}
#endif
