/* A program may have a function of the name by which the host delivers signals. Flags: -rdynamic */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

void signal_callback(int number) { caught = number; }

int main(void) {
    signal(SIGUSR1, signal_callback);
    if (fork() == 0) _exit(kill(getppid(), SIGUSR1));
    while (!caught) continue;
    int status;
    wait(&status);
    printf("caught SIGUSR1: %d, status %d\n", caught == SIGUSR1, status);
    return 0;
}
