/* Times the start of processes and threads: `processes NAME COUNT` prints the nanoseconds that each takes. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;
static char *own_path;

static void fork_and_wait(void) {
    if (fork() == 0) _exit(0);
    wait(NULL);
}

static void spawn_and_wait(void) {
    pid_t child;
    if (posix_spawn(&child, own_path, NULL, NULL, (char *[]){own_path, NULL}, environ) != 0) abort();
    wait(NULL);
}

static void *nothing(void *unused) { return unused; }

static void create_and_join(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
}

static sigjmp_buf target;
static void leave_handler(int number) { siglongjmp(target, 1); }

static void jump_from_handler(void) {
    signal(SIGUSR1, leave_handler);
    if (sigsetjmp(target, 1)) return;
    kill(getpid(), SIGUSR1);
    for (;;) pause();
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 3) return 0;
    own_path = argv[0];
    void (*run)(void) = strcmp(argv[1], "fork") == 0     ? fork_and_wait
                        : strcmp(argv[1], "spawn") == 0  ? spawn_and_wait
                        : strcmp(argv[1], "thread") == 0 ? create_and_join
                                                         : jump_from_handler;
    int count = atoi(argv[2]);
    double start = now();
    for (int round = 0; round < count; round++) run();
    printf("%f\n", (now() - start) / count);
}
