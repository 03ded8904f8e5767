/* A program gets the stack that it was linked with, in a child too. Flags: -Wl,-z,stack-size=33554432 */
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nothing(void *unused) { return unused; }

__attribute__((noinline)) static void use_stack(int megabytes) {
    volatile char block[megabytes << 20];
    block[0] = 1;
    pthread_t thread;
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
    if (fork() > 0) wait(NULL);
    printf("%d\n", block[0]);
}

int main(int count, char **arguments) {
#ifndef __lind__
    /* Linux ignores the flag. */
    setrlimit(RLIMIT_STACK, &(struct rlimit){32 << 20, 32 << 20});
#endif
    use_stack(20 * count);
}
