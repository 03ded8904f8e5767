/* Where glibc's condition variables, rwlocks and semaphores block. */
#include "wait.h"

struct glibc_time {
    int64_t seconds;
    int32_t fraction;
};

static int wait_on(_Atomic int *word, int expected, clockid_t clock, const struct glibc_time *time, int is_shared,
                   enum wait_flags flags) {
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) return EINVAL;
    nanoseconds deadline = time ? join_time(time->seconds, time->fraction) : NEVER;
    if (deadline < 0) return EINVAL;
    /* Linux restarts only a wait without a deadline. */
    struct wait wait = begin_wait(flags | (time ? INTERRUPTIBLE : RESTARTABLE), clock, deadline);
    return -wait_for_change(&wait, word, expected, is_shared);
}

int __futex_abstimed_wait64(_Atomic int *word, int expected, clockid_t clock, const struct glibc_time *time, int is_shared) {
    return wait_on(word, expected, clock, time, is_shared, UNINTERRUPTIBLE);
}

int __futex_abstimed_wait_cancelable64(_Atomic int *word, int expected, clockid_t clock, const struct glibc_time *time,
                                       int is_shared) {
    return wait_on(word, expected, clock, time, is_shared, CANCELLABLE);
}
