/* A source that includes this is compiled twice: with 32-bit and with 64-bit off_t and time_t.
   The headers give its functions the symbols of each width, such as lseek and lseek64. So it holds
   only functions whose symbol differs, and no state. */
#pragma once
#include "clock.h"

#include <sys/time.h>

static inline int64_t narrow_offset(int64_t offset) { return offset == (off_t)offset ? offset : -EOVERFLOW; }

/* -EINVAL if the nanoseconds are out of range. A time before zero counts as zero. */
static inline nanoseconds from_timespec(const struct timespec *time) {
    return time ? join_time(time->tv_sec, time->tv_nsec) : NEVER;
}

/* The same for a length of time, which cannot be negative. */
static inline nanoseconds duration_from_timespec(const struct timespec *time) {
    return time && time->tv_sec < 0 ? -EINVAL : from_timespec(time);
}

static inline nanoseconds duration_from_timeval(const struct timeval *time) {
    if (time->tv_sec < 0 || time->tv_usec < 0 || time->tv_usec >= SECOND / MICROSECOND) return -EINVAL;
    return join_time(time->tv_sec, time->tv_usec * MICROSECOND);
}

static inline struct timespec to_timespec(nanoseconds time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static inline struct timeval to_timeval(nanoseconds time) {
    return (struct timeval){.tv_sec = time / SECOND, .tv_usec = time % SECOND / MICROSECOND};
}
