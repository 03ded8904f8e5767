/* Resource limits. The host has no way to set one, so the library keeps to them itself. */
#include "processes.h"

#include <sys/select.h>

#include "timers.h"

struct inheritance inherited;

#define UNLIMITED RLIM64_INFINITY

/* The engine ends a recursion at 512 KiB of machine stack, long before ours is full. A program that
   guards its depth by this limit, and keeps 512 KiB of it in reserve, stops in time. */
enum { SAFE_STACK_SIZE = 612 << 10 };

static struct limit initial_limit(int resource) {
    switch (resource) {
    case RLIMIT_STACK: return (struct limit){SAFE_STACK_SIZE, MAIN_STACK_SIZE};
    case RLIMIT_NOFILE: return (struct limit){FD_SETSIZE, FD_SETSIZE};
    case RLIMIT_NPROC: return (struct limit){PID_COUNT, PID_COUNT};
    case RLIMIT_SIGPENDING: return (struct limit){SIGNAL_QUEUE_SIZE, SIGNAL_QUEUE_SIZE};
    /* There are no core files, locked pages, message queues or raised priorities. */
    case RLIMIT_CORE:
    case RLIMIT_MEMLOCK:
    case RLIMIT_MSGQUEUE:
    case RLIMIT_NICE:
    case RLIMIT_RTPRIO: return (struct limit){0, 0};
    default: return (struct limit){UNLIMITED, UNLIMITED};
    }
}

static struct limit limit_of(int resource) { return inherited.has_limits ? inherited.limits[resource] : initial_limit(resource); }

uint64_t current_limit(int resource) { return MINIMUM(limit_of(resource).current, initial_limit(resource).maximum); }

int exchange_limit(int resource, const struct limit *wanted, struct limit *earlier) {
    if (resource < 0 || resource >= RLIM_NLIMITS) return -EINVAL;
    *earlier = limit_of(resource);
    if (!wanted) return 0;
    if (wanted->current > wanted->maximum) return -EINVAL;
    if (wanted->maximum > earlier->maximum) return -EPERM;

    for (int other = 0; other < RLIM_NLIMITS; other++) inherited.limits[other] = limit_of(other);
    inherited.limits[resource] = *wanted;
    inherited.has_limits = true;
    if (resource == RLIMIT_CPU) {
        acquire(&process_lock);
        watch_processor_limit();
        release(&process_lock);
    }
    return 0;
}

void watch_processor_limit(void) {
    if (current_limit(RLIMIT_CPU) != UNLIMITED) update_timers();
}

nanoseconds keep_to_processor_limit(void) {
    if (current_limit(RLIMIT_CPU) == UNLIMITED) return NEVER;
    struct limit *limit = &inherited.limits[RLIMIT_CPU];
    nanoseconds used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    if ((uint64_t)used / SECOND >= limit->maximum) die_by_signal(SIGKILL);
    if ((uint64_t)used / SECOND >= limit->current) {
        queue_signal(NULL, (struct signal){SIGXCPU, SI_KERNEL});
        /* As on Linux, where the signal comes again each second. */
        limit->current++;
    }
    return MAXIMUM((nanoseconds)MINIMUM(limit->current, INT_MAX) * SECOND - used, MILLISECOND);
}
