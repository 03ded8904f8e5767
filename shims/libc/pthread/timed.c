#include "each_width.h"
#include "thread.h"

static bool is_wait_clock(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC; }

int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline) {
    nanoseconds time = from_timespec(deadline);
    return time < 0 || !is_wait_clock(clock) ? EINVAL : join_thread(thread, result, clock, time);
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline) {
    return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, deadline);
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline) {
    return is_wait_clock(clock) ? lock_mutex(mutex, clock, from_timespec(deadline)) : EINVAL;
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
    return lock_mutex(mutex, CLOCK_REALTIME, from_timespec(deadline));
}
