/* Locking and blocking.

   The host can interrupt only the main thread, and does so for signals that turn out to be blocked
   or ignored. So every blocking call goes through a `struct wait`, which runs the thread's handlers
   and decides from them whether the call fails with EINTR, is cancelled, or goes on. */
#pragma once
#include "clock.h"
#include "host.h"

enum wait_flags {
    /* Handlers run, but the wait goes on. */
    UNINTERRUPTIBLE = 0,
    /* A handler ends it, unless it has SA_RESTART. */
    RESTARTABLE = 1,
    /* Any handler ends it. */
    INTERRUPTIBLE = 2,
    CANCELLABLE = 4,
};

struct wait {
    enum wait_flags flags;
    clockid_t clock;
    nanoseconds deadline;
    /* The thread's counts when the wait began. */
    unsigned handlers_run, handlers_without_restart;
};

/* A lock of the library's own. Its holder runs no handlers, so handlers may take it too. */
typedef _Atomic int library_lock;

/* blocking_host(FLAGS, FD, EVENTS, NUMBER, ARGUMENT...) makes a call that blocks until FD has
   EVENTS. An FD of -1 stands for a call that waits for something else. */
#define blocking_host(flags, fd, events, ...) call_host_blocking(flags, fd, events, WITH_SIX_ARGUMENTS(__VA_ARGS__))

BEGIN_PRIVATE
void acquire(library_lock *lock);
void release(library_lock *lock);

int futex_sleep(_Atomic int *word, int expected, nanoseconds longest, bool is_shared);
int futex_wake(_Atomic int *word, int count, bool is_shared);

/* Runs the handlers that are due already, which do not count against the wait. */
struct wait begin_wait(enum wait_flags flags, clockid_t clock, nanoseconds deadline);
/* Runs handlers, and returns -EINTR if they end the wait. */
int check_wait(const struct wait *wait);
/* How long to block before looking again: at most `longest`, and zero once the deadline has passed. */
nanoseconds next_slice(const struct wait *wait, nanoseconds longest);

/* These return zero, possibly early, or -EINTR or -ETIMEDOUT. */
int wait_for_change(const struct wait *wait, _Atomic int *word, int expected, bool is_shared);
int pause_wait(const struct wait *wait, nanoseconds longest);
/* The step that both are made of. -EAGAIN if it ended with nothing to report. */
int sleep_one_slice(const struct wait *wait, _Atomic int *word, int expected, bool is_shared, nanoseconds longest);

int call_host_blocking(enum wait_flags flags, int fd, short events, enum host_call number, uint64_t a, uint64_t b,
                       uint64_t c, uint64_t d, uint64_t e, uint64_t f);
END_PRIVATE
