/* glibc's barriers block where no handler can run. Its pthread_barrier_init stays. */
#include <pthread.h>

#include "wait.h"

struct barrier {
    /* The round, times ROUND, plus the threads that have arrived in it. */
    _Atomic int progress;
    int unused;
    unsigned count;
    int is_shared;
    /* Threads that have yet to leave, which pthread_barrier_destroy waits for. */
    _Atomic int visitors;
};

/* More threads than a process can have. */
enum { ROUND = 1 << 16 };

int pthread_barrier_wait(pthread_barrier_t *handle) {
    struct barrier *barrier = (struct barrier *)handle;
    barrier->visitors++;
    int seen = barrier->progress;
    bool is_last;
    do {
        is_last = (unsigned)seen % ROUND + 1 == barrier->count;
    } while (!atomic_compare_exchange_weak(&barrier->progress, &seen, (is_last ? seen | (ROUND - 1) : seen) + 1u));

    if (is_last) futex_wake(&barrier->progress, INT_MAX, barrier->is_shared);
    struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    for (int now; (unsigned)(now = barrier->progress) / ROUND == (unsigned)seen / ROUND;) {
        wait_for_change(&wait, &barrier->progress, now, barrier->is_shared);
    }
    barrier->visitors--;
    return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

int pthread_barrier_destroy(pthread_barrier_t *handle) {
    struct barrier *barrier = (struct barrier *)handle;
    if ((unsigned)barrier->progress % ROUND != 0) return EBUSY;
    while (barrier->visitors != 0) host(HOST_SCHED_YIELD);
    return 0;
}
