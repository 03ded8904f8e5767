/* glibc builds clock, timespec_get, sleep and their like on these. */
#include "each_width.h"
#include "wait.h"

static int store_time(nanoseconds time, struct timespec *result) {
    if (time < 0) return with_errno(time);
    if (time / SECOND != (time_t)(time / SECOND)) return with_errno(-EOVERFLOW);
    if (result) *result = to_timespec(time);
    return 0;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    return time ? store_time(read_clock(clock), time) : with_errno(-EFAULT);
}

int clock_getres(clockid_t clock, struct timespec *resolution) { return store_time(clock_resolution(clock), resolution); }

int clock_settime(clockid_t clock, const struct timespec *time) {
    return with_errno(clock == CLOCK_REALTIME && duration_from_timespec(time) >= 0 ? -EPERM : -EINVAL);
}

int gettimeofday(struct timeval *time, void *zone) {
    if (zone) *(struct timezone *)zone = (struct timezone){0};
    if (time) *time = to_timeval(read_clock(CLOCK_REALTIME));
    return 0;
}

int settimeofday(const struct timeval *time, const struct timezone *zone) { return with_errno(-EPERM); }

time_t time(time_t *copy) {
    time_t now = read_clock(CLOCK_REALTIME) / SECOND;
    if (copy) *copy = now;
    return now;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *request, struct timespec *remaining) {
    if (!request) return EFAULT;
    bool is_relative = !(flags & TIMER_ABSTIME);
    if (is_relative && clock == CLOCK_REALTIME) clock = CLOCK_MONOTONIC;
    nanoseconds deadline = duration_from_timespec(request), now = read_clock(clock);
    if (deadline < 0 || now < 0 || clock == CLOCK_THREAD_CPUTIME_ID) return EINVAL;
    if (is_relative) deadline = add_times(now, deadline);

    struct wait wait = begin_wait(INTERRUPTIBLE | CANCELLABLE, clock, deadline);
    int outcome;
    do outcome = pause_wait(&wait, NEVER);
    while (outcome == 0);
    if (outcome == -ETIMEDOUT) return 0;
    nanoseconds left = deadline - read_clock(clock);
    if (is_relative && remaining) *remaining = to_timespec(MAXIMUM(left, 0));
    return -outcome;
}
