/* The clocks. All processes are threads of one host process, so its processor time is not ours. */
#include "clock.h"

#include <sys/times.h>

#include "processes.h"

/* Until a process has a second thread, its time is that of its only host thread. From then on
   there is only the host's whole time to go by, which includes that of other processes. */
static clockid_t processor_clock = CLOCK_THREAD_CPUTIME_ID;
static nanoseconds processor_offset;
/* What the host spent on compiling the program. */
static _Thread_local nanoseconds thread_offset;

static nanoseconds read_host_clock(clockid_t clock) {
    struct host_timespec time;
    int error = host(HOST_CLOCK_GETTIME, clock, host_address(&time));
    return error ? error : time.seconds * SECOND + time.nanoseconds;
}

nanoseconds read_clock(clockid_t clock) {
    /* A negative id would name a process of the host. */
    if (clock < 0) return -EINVAL;
    if (clock == CLOCK_PROCESS_CPUTIME_ID) return read_host_clock(processor_clock) - processor_offset;
    if (clock == CLOCK_THREAD_CPUTIME_ID) return read_host_clock(clock) - thread_offset;
    return read_host_clock(clock);
}

nanoseconds clock_resolution(clockid_t clock) {
    if (read_clock(clock) < 0) return -EINVAL;
    /* The host does not tell its tick. This is the longest that Linux has. */
    return clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE ? 10 * MILLISECOND : 1;
}

nanoseconds deadline_after(nanoseconds duration) {
    return duration == NEVER ? NEVER : add_times(read_host_clock(CLOCK_MONOTONIC), duration);
}

void start_clocks(bool is_new_process) {
    processor_clock = CLOCK_THREAD_CPUTIME_ID;
    processor_offset = thread_offset = is_new_process ? read_host_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
}

void note_second_thread(void) {
    nanoseconds so_far = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    processor_clock = CLOCK_PROCESS_CPUTIME_ID;
    processor_offset = read_host_clock(processor_clock) - so_far;
}

int clock_getcpuclockid(pid_t pid, clockid_t *clock) {
    pid = from_public(pid);
    if (pid != 0 && pid != own_pid()) return pid > 0 && mail_signal(pid, (struct signal){0}) == 0 ? EPERM : ESRCH;
    *clock = CLOCK_PROCESS_CPUTIME_ID;
    return 0;
}

int pthread_getcpuclockid(pthread_t thread, clockid_t *clock) {
    if ((struct thread *)thread != current_thread()) return ENOENT;
    *clock = CLOCK_THREAD_CPUTIME_ID;
    return 0;
}

/* The host does not tell user time from system time. */
clock_t times(struct tms *spent) {
    const nanoseconds tick = SECOND / 100;
    if (spent) {
        *spent = (struct tms){.tms_utime = read_clock(CLOCK_PROCESS_CPUTIME_ID) / tick,
                              .tms_cutime = own_entry()->childrens_time / tick};
    }
    return read_clock(CLOCK_MONOTONIC) / tick & LONG_MAX;
}
