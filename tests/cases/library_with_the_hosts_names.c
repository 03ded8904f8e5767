/* A library may define the names that the host looks for among a module's exports. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

extern int memory;
int signal_callback(int step);

static volatile sig_atomic_t caught;

static void note(int number) { caught = number; }

int main(void) {
    signal(SIGALRM, note);
    ualarm(1000, 0);
    while (!caught) continue;
    memory++;
    printf("%d\n", signal_callback(2));
    printf("%d %d\n", dlsym(NULL, "memory") == &memory, dlsym(NULL, "signal_callback") == signal_callback);
    return 0;
}
