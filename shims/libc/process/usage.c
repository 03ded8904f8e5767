/* Of all the use of resources, the host tells only the processor time. */
#include "each_width.h"
#include "processes.h"

int getrusage(__rusage_who_t who, struct rusage *usage) {
    nanoseconds time;
    switch (who) {
    case RUSAGE_SELF: time = read_clock(CLOCK_PROCESS_CPUTIME_ID); break;
    case RUSAGE_THREAD: time = read_clock(CLOCK_THREAD_CPUTIME_ID); break;
    case RUSAGE_CHILDREN: time = own_entry()->childrens_time; break;
    default: return with_errno(-EINVAL);
    }
    *usage = (struct rusage){.ru_utime = to_timeval(time)};
    return 0;
}

/* glibc builds wait3 on this. */
pid_t wait4(pid_t selector, int *status, int options, struct rusage *usage) {
    nanoseconds time;
    pid_t child = wait_as_waitpid(selector, status, options, &time);
    if (child > 0 && usage) *usage = (struct rusage){.ru_utime = to_timeval(time)};
    return with_errno(child);
}
