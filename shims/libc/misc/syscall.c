/* The raw calls that programs make for want of a function. */
#include <linux/futex.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "descriptors.h"
#include "processes.h"

static int wait_on_futex(_Atomic int *word, int operation, int expected, nanoseconds time) {
    if (time < 0) return time;
    bool is_relative = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT;
    clockid_t clock = !is_relative && (operation & FUTEX_CLOCK_REALTIME) ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (*word != expected) return -EAGAIN;
    struct wait wait = begin_wait(time == NEVER ? RESTARTABLE : INTERRUPTIBLE, clock, is_relative ? deadline_after(time) : time);
    return wait_for_change(&wait, word, expected, !(operation & FUTEX_PRIVATE_FLAG));
}

/* `timeout` is a count for the operations that move waiters. */
static int futex(const long arguments[6]) {
    _Atomic int *word = (_Atomic int *)arguments[0];
    int operation = arguments[1], value = arguments[2];
    const struct timespec *timeout = (const struct timespec *)arguments[3];
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        if (!timeout) return wait_on_futex(word, operation, value, NEVER);
        /* The low half of the seconds, and the nanoseconds, lie alike in a timespec of either width. */
        return wait_on_futex(word, operation, value, join_time((uint32_t)timeout->tv_sec, timeout->tv_nsec));
    /* Waiters have no bit set here, and a needless wake-up is allowed. */
    case FUTEX_WAKE_BITSET: value = arguments[5] == (long)FUTEX_BITSET_MATCH_ANY ? value : INT_MAX; /* fall through */
    case FUTEX_WAKE: return futex_wake(word, value, !(operation & FUTEX_PRIVATE_FLAG));
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP:
        return host(HOST_FUTEX, host_address(word), operation, value, (uintptr_t)timeout, host_address((void *)arguments[4]), arguments[5]);
    default: return -ENOSYS;
    }
}

long syscall(long number, ...) {
    /* Arguments that were not passed are read from the caller's frame; with none at all there is no list. */
    long arguments[6] = {0};
    va_list rest;
    va_start(rest, number);
    for (size_t index = 0; rest && index < COUNT_OF(arguments); index++) arguments[index] = va_arg(rest, long);
    va_end(rest);

    switch (number) {
    case SYS_futex:
    case SYS_futex_time64: return with_errno(futex(arguments));
    case SYS_gettid: return gettid();
    case SYS_getpid: return getpid();
    case SYS_tgkill: return tgkill(arguments[0], arguments[1], arguments[2]);
    case SYS_getrandom: return getrandom((void *)arguments[0], arguments[1], arguments[2]);
    case SYS_sched_yield: return sched_yield();
    case SYS_clock_gettime: return clock_gettime(arguments[0], (struct timespec *)arguments[1]);
    case SYS_read: return with_errno(read_bytes(arguments[0], (void *)arguments[1], arguments[2], AT_POSITION, RESTARTABLE));
    case SYS_write: return with_errno(write_bytes(arguments[0], (void *)arguments[1], arguments[2], AT_POSITION, RESTARTABLE));
    case SYS_close: return with_errno(close_descriptor(arguments[0]));
    case SYS_exit_group: _exit(arguments[0]);
    default: return with_errno(-ENOSYS);
    }
}
