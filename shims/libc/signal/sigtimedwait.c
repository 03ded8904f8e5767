/* glibc builds sigwait and sigwaitinfo on this. */
#include "each_width.h"
#include "signals.h"

int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    nanoseconds duration = duration_from_timespec(timeout);
    return with_errno(duration < 0 ? duration : take_awaited_signal(set, info, duration));
}
