/* A thread other than the main one forks. */
#include "check.h"

#include <setjmp.h>
#include <sys/time.h>

static _Thread_local int own_number = 1;
static pthread_key_t key;
static volatile sig_atomic_t has_signal, is_done;

static void note_signal(int number) { has_signal = 1; }

static void *return_number(void *unused) { return (void *)(intptr_t)own_number; }

/* Each frame has a value of its own to come back to. */
__attribute__((noinline)) static int fork_below(int depth, pid_t *child) {
    volatile int on_stack = depth;
    if (depth == 0) *child = fork();
    return depth == 0 ? 0 : fork_below(depth - 1, child) + on_stack;
}

static void *keep_identity(void *unused) {
    pthread_t self = pthread_self();
    int *volatile number = &own_number, *volatile error = &errno;
    own_number = 2;
    pthread_setspecific(key, &self);
    jmp_buf back;
    if (setjmp(back)) _exit(7);

    pid_t child;
    CHECK(fork_below(1000, &child) == 500500);
    CHECK(pthread_equal(self, pthread_self()) && pthread_getspecific(key) == &self);
    CHECK(number == &own_number && own_number == 2);
    CHECK(close(-1) == -1 && *error == EBADF);
    if (child == 0) {
        CHECK(gettid() == getpid());
        longjmp(back, 1);
    }
    CHECK(status_of(child) == 7 << 8);
    return NULL;
}

static void *act_as_main_thread(void *unused) {
    own_number = 3;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, note_signal);
        ualarm(1000, 0);
        while (!has_signal) {}
        CHECK(in_thread(return_number, NULL) == (void *)1);
        in_thread(keep_identity, NULL);
        pid_t grandchild = fork();
        if (grandchild == 0) exit(own_number);
        exit(WEXITSTATUS(status_of(grandchild)) + 1);
    }
    CHECK(status_of(child) == 4 << 8);
    return NULL;
}

static void say_goodbye(void) { dprintf(STDOUT_FILENO, "the child exits\n"); }

static void *return_in_child(void *unused) {
    pid_t child = fork();
    if (child == 0) atexit(say_goodbye);
    if (child > 0) CHECK(status_of(child) == 0);
    return NULL;
}

static void *fork_often(void *unused) {
    for (int round = 0; round < 5; round++) {
        pid_t child = fork();
        if (child == 0) _exit(strdup("the allocator is free") ? round : 99);
        CHECK(status_of(child) == round << 8);
    }
    is_done = 1;
    return NULL;
}

static void *fork_amid_signals(void *unused) {
    struct itimerval often = {{0, 500}, {0, 500}};
    sigset_t alarm = set_of(SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    fork_often(NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return NULL;
}

static void signals_wait_for_the_fork(void) {
    sigset_t alarm = set_of(SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    in_thread(fork_amid_signals, NULL);
}

static void the_child_is_the_forking_thread(void) { in_thread(keep_identity, NULL); }

static void the_child_has_signals_threads_and_children(void) { in_thread(act_as_main_thread, NULL); }

static void the_child_ends_with_its_thread(void) { in_thread(return_in_child, NULL); }

static void threads_fork_while_the_main_one_computes(void) {
    pthread_t threads[3];
    for (int index = 0; index < 3; index++) pthread_create(&threads[index], NULL, fork_often, NULL);
    for (size_t size = 1; !is_done; size = size * 7 % 100003) {
        void *volatile block = malloc(size);
        free(block);
    }
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
}

int main(void) {
    pthread_key_create(&key, NULL);
    RUN(the_child_is_the_forking_thread);
    RUN(the_child_has_signals_threads_and_children);
    RUN(the_child_ends_with_its_thread);
    RUN(threads_fork_while_the_main_one_computes);
    RUN(signals_wait_for_the_fork);
}
