#include <sys/wait.h>
#include <unistd.h>

int exported_increment(int x) { return x + 1; }

static int double_in_child(int x) {
    int status;
    if (fork() == 0) _exit(2 * x);
    wait(&status);
    return WEXITSTATUS(status);
}

static void *volatile pointers[] = {exported_increment, double_in_child};

int call_miscast(int value) {
    for (int i = 0; i < 2; i++) value = ((int (*)(int, int))pointers[i])(value, 0);
    return value;
}
