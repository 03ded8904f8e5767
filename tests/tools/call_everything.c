/* Calls each function of functions.h in a child, from the given index on, with arguments that are
   zero, except that the first may be the address of cleared memory. Before each it prints the index
   to go on from, and the name. It stops after a batch, since a boot has only so many process ids. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "functions.h"

enum { COUNT = sizeof functions / sizeof *functions, BATCH = 1000 };

static _Alignas(4096) char cleared[1 << 16];

static void call(size_t index, void *argument) {
    setsid();
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    /* lind-cc adapts the call to the function's own type. */
    ((void (*)(void *, void *, void *, void *, void *, void *))functions[index].address)(argument, 0, 0, 0, 0, 0);
    _exit(0);
}

int main(int count, char **arguments) {
    size_t index = atoi(arguments[2]);
    for (size_t end = index + BATCH; index < end && index < COUNT; index++) {
        dprintf(STDOUT_FILENO, "%zu %s\n", index + 1, functions[index].name);
        pid_t child = fork();
        if (child == 0) call(index, strcmp(arguments[1], "zero") == 0 ? NULL : cleared);
        for (int waited = 0; waitpid(child, NULL, WNOHANG) == 0; waited++) {
            if (waited >= 200) kill(child, SIGKILL);
            usleep(500);
        }
    }
    if (index >= COUNT) dprintf(STDOUT_FILENO, "end\n");
}
