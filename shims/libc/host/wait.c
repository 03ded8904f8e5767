#include "wait.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>

#include "signals.h"
#include "timers.h"

/* The main thread can miss a signal that comes just before the host blocks. It notices this late. */
#define LONGEST_SLEEP (100 * MILLISECOND)
/* Nothing can interrupt the host's poll in a thread other than the main one. */
#define THREAD_POLL (10 * MILLISECOND)

enum { FREE, HELD, CONTENDED };

void acquire(library_lock *lock) {
    defer_signals();
    int state = FREE;
    if (atomic_compare_exchange_strong(lock, &state, HELD)) return;
    while (atomic_exchange(lock, CONTENDED) != FREE) futex_sleep(lock, CONTENDED, LONGEST_SLEEP, false);
}

void release(library_lock *lock) {
    if (atomic_exchange(lock, FREE) == CONTENDED) futex_wake(lock, 1, false);
    allow_signals();
}

static int with_scope(int operation, bool is_shared) { return is_shared ? operation : operation | FUTEX_PRIVATE_FLAG; }

int futex_sleep(_Atomic int *word, int expected, nanoseconds longest, bool is_shared) {
    struct host_timespec limit = {longest / SECOND, longest % SECOND};
    return host(HOST_FUTEX, host_address(word), with_scope(FUTEX_WAIT, is_shared), (unsigned)expected,
                host_address(&limit), 0, 0);
}

int futex_wake(_Atomic int *word, int count, bool is_shared) {
    return host(HOST_FUTEX, host_address(word), with_scope(FUTEX_WAKE, is_shared), count, 0, 0, 0);
}

struct wait begin_wait(enum wait_flags flags, clockid_t clock, nanoseconds deadline) {
    struct thread *self = current_thread();
    handle_signals();
    if (flags & CANCELLABLE) exit_if_cancelled();
    return (struct wait){flags, clock, deadline, self->handlers_run, self->handlers_without_restart};
}

int check_wait(const struct wait *wait) {
    struct thread *self = current_thread();
    handle_signals();
    if (wait->flags & CANCELLABLE) exit_if_cancelled();
    if ((wait->flags & INTERRUPTIBLE) && self->handlers_run != wait->handlers_run) return -EINTR;
    if ((wait->flags & RESTARTABLE) && self->handlers_without_restart != wait->handlers_without_restart) return -EINTR;
    return 0;
}

nanoseconds next_slice(const struct wait *wait, nanoseconds longest) {
    nanoseconds slice = current_thread() == main_thread ? MINIMUM(longest, LONGEST_SLEEP) : longest;
    /* The host's own timer is coarse, so a thread that is blocked anyway keeps the time. */
    nanoseconds timer_due = atomic_load(&next_timer_check);
    if (timer_due != NEVER) {
        nanoseconds until_timer = timer_due - read_clock(CLOCK_MONOTONIC);
        if (until_timer <= 0) current_thread()->attention = 1;
        slice = MINIMUM(slice, MAXIMUM(until_timer, 1));
    }
    if (wait->deadline == NEVER) return slice;
    nanoseconds left = wait->deadline - read_clock(wait->clock);
    return MAXIMUM(0, MINIMUM(slice, left));
}

int sleep_one_slice(const struct wait *wait, _Atomic int *word, int expected, bool is_shared, nanoseconds longest) {
    struct thread *self = current_thread();
    int error = check_wait(wait);
    if (error) return error;
    nanoseconds slice = next_slice(wait, longest);
    if (slice == 0) return -ETIMEDOUT;

    /* A thread that could not handle a signal now does not wake for one. */
    bool may_handle = self->deferrals++ == 0;
    self->sleeps_on_shared = is_shared;
    atomic_store(&self->sleeps_on, may_handle ? word : NULL);
    int outcome = may_handle && self->attention ? -EINTR : futex_sleep(word, expected, slice, is_shared);
    atomic_store(&self->sleeps_on, NULL);
    self->deferrals--;
    /* If we leave for a signal, the wake-up that we took must not be lost to other waiters. */
    if (outcome == 0 && self->attention && word != &self->attention) futex_wake(word, 1, is_shared);

    error = check_wait(wait);
    if (error) return error;
    if (outcome == -EINTR || outcome == -ETIMEDOUT) return -EAGAIN;
    return outcome == -EAGAIN ? 0 : outcome;
}

int wait_for_change(const struct wait *wait, _Atomic int *word, int expected, bool is_shared) {
    int outcome;
    do outcome = sleep_one_slice(wait, word, expected, is_shared, NEVER);
    while (outcome == -EAGAIN);
    return outcome;
}

int pause_wait(const struct wait *wait, nanoseconds longest) {
    int outcome = sleep_one_slice(wait, &current_thread()->attention, 0, false, longest);
    return outcome == -EAGAIN ? 0 : outcome;
}

static bool becomes_ready(int fd, short events, nanoseconds within) {
    struct pollfd wanted = {fd, events};
    int ready = host(HOST_POLL, host_address(&wanted), 1, (within + MILLISECOND - 1) / MILLISECOND);
    return ready != 0 && ready != -EINTR;
}

/* What SO_RCVTIMEO or SO_SNDTIMEO allows. */
static nanoseconds socket_deadline(int fd, short events) {
    struct { int64_t seconds, microseconds; } limit = {0};
    socklen_t size = sizeof limit;
    int option = events == POLLIN ? SO_RCVTIMEO_OLD : SO_SNDTIMEO_OLD;
    host(HOST_GETSOCKOPT, fd, SOL_SOCKET, option, host_address(&limit), host_address(&size));
    nanoseconds duration = join_time(limit.seconds, limit.microseconds * MICROSECOND);
    return duration > 0 ? deadline_after(duration) : NEVER;
}

/* Keeps a thread that the host cannot interrupt from blocking in it. */
static int wait_until_ready(struct wait *wait, int fd, short events) {
    if (becomes_ready(fd, events, 0)) return 0;
    int status = host(HOST_FCNTL, fd, F_GETFL, 0, 0);
    if (status < 0 || (status & O_NONBLOCK)) return 0;
    if ((status & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY)) return 0;
    wait->deadline = socket_deadline(fd, events);
    for (;;) {
        nanoseconds slice = next_slice(wait, current_thread() == main_thread ? NEVER : THREAD_POLL);
        if (slice == 0) return -EAGAIN;
        if (becomes_ready(fd, events, slice)) return 0;
        int error = check_wait(wait);
        if (error) return error;
    }
}

int call_host_blocking(enum wait_flags flags, int fd, short events, enum host_call number, uint64_t a, uint64_t b,
                       uint64_t c, uint64_t d, uint64_t e, uint64_t f) {
    struct thread *self = current_thread();
    for (bool is_repeated = false;;) {
        struct wait wait = begin_wait(flags, CLOCK_MONOTONIC, NEVER);
        /* A socket's time limit would start anew at each tick of a timer. The host's poll aborts at a
           descriptor beyond its table. */
        if ((self != main_thread || is_repeated) && fd >= 0 && fd < FD_SETSIZE) {
            int error = wait_until_ready(&wait, fd, events);
            if (error) return error;
        }
        bool may_handle = self->deferrals++ == 0;
        bool is_signal_first = may_handle && self->attention;
        int outcome = is_signal_first ? 0 : call_host(number, a, b, c, d, e, f);
        self->deferrals--;
        if (is_signal_first) continue;
        if (outcome != -EINTR) {
            handle_signals();
            return outcome;
        }
        if (check_wait(&wait) != 0) return -EINTR;
        is_repeated = true;
    }
}
