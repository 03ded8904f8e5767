/* Calls each function of functions.h in a child, from the given index on, with arguments that are
   all zero or all the address of cleared memory. Prints each name first, and at last the index to
   go on from: a boot has only so many process ids. */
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
    ((void (*)(void *, void *, void *, void *, void *, void *))functions[index].address)(argument, argument, argument, argument, argument, argument);
    _exit(0);
}

int main(int count, char **arguments) {
    size_t index = atoi(arguments[2]);
    for (size_t end = index + BATCH; index < end && index < COUNT; index++) {
        dprintf(STDOUT_FILENO, "%s\n", functions[index].name);
        pid_t child = fork();
        if (child == 0) call(index, strcmp(arguments[1], "zero") == 0 ? NULL : cleared);
        for (int waited = 0; waitpid(child, NULL, WNOHANG) == 0; waited++) {
            if (waited >= 200) kill(child, SIGKILL);
            usleep(500);
        }
    }
    dprintf(STDOUT_FILENO, index < COUNT ? "%zu\n" : "end\n", index);
}
