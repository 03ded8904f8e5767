#include <sys/epoll.h>

#include "descriptors.h"
#include "each_width.h"

int ppoll(struct pollfd *entries, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    return with_errno(poll_descriptors(entries, count, duration_from_timespec(timeout), mask));
}

int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors, const struct timespec *timeout, const sigset_t *mask) {
    return with_errno(select_descriptors(count, (fd_set *[]){reads, writes, errors}, duration_from_timespec(timeout), mask));
}

int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout) {
    if (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)) return with_errno(-EINVAL);
    /* Linux takes any number of microseconds, and writes back what is left. */
    nanoseconds duration = timeout ? add_times(join_time(timeout->tv_sec, 0), timeout->tv_usec * MICROSECOND) : NEVER;
    nanoseconds deadline = deadline_after(duration);
    int ready = select_descriptors(count, (fd_set *[]){reads, writes, errors}, duration, NULL);
    if (timeout) {
        nanoseconds left = deadline - read_clock(CLOCK_MONOTONIC);
        *timeout = to_timeval(MAXIMUM(left, 0));
    }
    return with_errno(ready);
}

int epoll_pwait2(int fd, struct epoll_event *events, int room, const struct timespec *timeout, const sigset_t *mask) {
    return with_errno(wait_for_events(fd, events, room, duration_from_timespec(timeout), mask));
}
