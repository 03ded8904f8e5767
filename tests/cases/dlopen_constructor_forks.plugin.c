#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int value;

__attribute__((constructor)) static void construct(void) {
    value = 7;
    if (fork() == 0) return;
    wait(NULL);
    puts("the parent exits");
    exit(0);
}
