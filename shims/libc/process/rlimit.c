#include "each_width.h"
#include "processes.h"

static uint64_t widen(rlim_t limit) { return limit == RLIM_INFINITY ? RLIM64_INFINITY : limit; }

static int exchange(int resource, const struct rlimit *wanted, struct rlimit *earlier) {
    struct limit replaced;
    int error = exchange_limit(resource, wanted ? &(struct limit){widen(wanted->rlim_cur), widen(wanted->rlim_max)} : NULL, &replaced);
    if (!error && earlier) *earlier = (struct rlimit){MINIMUM(replaced.current, RLIM_INFINITY), MINIMUM(replaced.maximum, RLIM_INFINITY)};
    return with_errno(error);
}

int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) { return exchange(resource, NULL, limit); }

int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) { return exchange(resource, limit, NULL); }

int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *wanted, struct rlimit *earlier) {
    pid = from_public(pid);
    if (pid != 0 && pid != own_pid()) return with_errno(is_alive(pid) ? -EPERM : -ESRCH);
    return exchange(resource, wanted, earlier);
}
