/* Takes steps in a forked child or in a thread, and waits for them. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

void forget_addresses(void);

#ifdef ON_MOCK_HOST
/* The mock host cannot return twice. */
int run_in_child(void (*steps)(void));
#else
static int run_in_child(void (*steps)(void)) {
    if (fork() == 0) {
        steps();
        exit(0);
    }
    int status;
    return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
#endif

void in_child(void (*steps)(void)) {
    SAY("in a child\n");
    SAY("the child ended with %d\n", run_in_child(steps));
}

static void *take_steps(void *steps) {
    ((void (*)(void))steps)();
    return NULL;
}

void in_thread(void (*steps)(void)) {
    SAY("in a thread\n");
    pthread_t thread;
    if (pthread_create(&thread, NULL, take_steps, steps) != 0 || pthread_join(thread, NULL) != 0) __builtin_trap();
    SAY("the thread ended\n");
    forget_addresses();
}
