/* glibc builds alarm and ualarm on setitimer. */
#include "each_width.h"
#include "timers.h"

static int exchange_posix_timer(timer_t timer, const struct timer_setting *wanted, int flags, struct itimerspec *earlier) {
    struct timer_setting replaced;
    int error = (int)timer < INTERVAL_TIMERS ? -EINVAL : set_timer((int)timer, wanted, flags & TIMER_ABSTIME, &replaced);
    if (!error && earlier) *earlier = (struct itimerspec){to_timespec(replaced.interval), to_timespec(replaced.value)};
    return with_errno(error);
}

int timer_settime(timer_t timer, int flags, const struct itimerspec *wanted, struct itimerspec *earlier) {
    if (!wanted) return with_errno(-EINVAL);
    struct timer_setting setting = {duration_from_timespec(&wanted->it_value), duration_from_timespec(&wanted->it_interval)};
    if (setting.value < 0 || setting.interval < 0) return with_errno(-EINVAL);
    return exchange_posix_timer(timer, &setting, flags, earlier);
}

int timer_gettime(timer_t timer, struct itimerspec *current) { return exchange_posix_timer(timer, NULL, 0, current); }

static int exchange_interval_timer(unsigned which, const struct timer_setting *wanted, struct itimerval *earlier) {
    struct timer_setting replaced;
    int error = which >= INTERVAL_TIMERS ? -EINVAL : set_timer(which, wanted, false, &replaced);
    if (error || !earlier) return with_errno(error);
    /* Rounded up, since zero would mean that it is not armed. */
    *earlier = (struct itimerval){to_timeval(replaced.interval), to_timeval(add_times(replaced.value, MICROSECOND - 1))};
    return 0;
}

int setitimer(__itimer_which_t which, const struct itimerval *wanted, struct itimerval *earlier) {
    struct timer_setting setting = {0};
    if (wanted) {
        setting = (struct timer_setting){duration_from_timeval(&wanted->it_value), duration_from_timeval(&wanted->it_interval)};
    }
    if (setting.value < 0 || setting.interval < 0) return with_errno(-EINVAL);
    return exchange_interval_timer(which, &setting, earlier);
}

int getitimer(__itimer_which_t which, struct itimerval *current) { return exchange_interval_timer(which, NULL, current); }
