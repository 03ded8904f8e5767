/* Thread-local variables are shared in both directions, overridden, and found by dlsym. Flags: -rdynamic */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

extern __thread int of_library, table[3];
extern __thread int *initial_pointer;
__thread int of_program = 3, overridden = 2;
int shared_variable;

void print_from_library(void);

static void *change(void *step) {
    print_from_library();
    of_library += (long)step;
    of_program += (long)step;
    table[2] += (long)step;
    print_from_library();
    printf("%d %d\n", dlsym(RTLD_DEFAULT, "of_library") == &of_library, initial_pointer == &shared_variable);
    return NULL;
}

int main(void) {
    change((void *)10);
    pthread_t thread;
    pthread_create(&thread, NULL, change, (void *)100);
    pthread_join(thread, NULL);
    fflush(stdout);
    if (fork() > 0) wait(NULL);
    print_from_library();
}
