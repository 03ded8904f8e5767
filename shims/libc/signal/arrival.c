/* The host's side of signals. */
#include "signals.h"

#include "processes.h"
#include "record_locks.h"
#include "runner.h"
#include "timers.h"

struct host_action {
    void (*handler)(int);
    uint64_t mask;
    int flags;
};

static _Atomic signal_set claimed, arrived;

/* The host queues every signal that is sent, and each check in here would deliver the next one
   inside this one. So this starts with all blocked, and takes the backlog in turn before any handler. */
static void note_arrival(int number) {
    struct thread *self = current_thread();
    arrived |= SIGNAL_BIT(number);
    self->attention = 1;
    if (self->deferrals > 0) return;
    defer_signals();
    set_host_mask(0);
    allow_signals();
}

static void set_host_handlers(signal_set signals, void (*handler)(int)) {
    struct host_action action = {handler, (SIGNAL_BIT(LAST_HOST_SIGNAL + 1) - 1) & ~UNBLOCKABLE};
    for (; signals; signals &= signals - 1) {
        host(HOST_SIGACTION, __builtin_ctzll(signals) + 1, host_address(&action), 0);
    }
}

void claim_from_host(signal_set signals) {
    signal_set wanted = signals & ~UNBLOCKABLE & (~MAILED_ONLY | SIGNAL_BIT(DOORBELL)) & ~claimed;
    if (!wanted) return;
    set_host_handlers(wanted, note_arrival);
    claimed |= wanted;
    listen_to_runner();
}

signal_set claimed_signals(void) { return claimed; }

void prepare_host_for_exec(void) { set_host_handlers(claimed & IGNORED_BY_DEFAULT, SIG_DFL); }

void recover_host_after_exec(void) {
    set_host_handlers(claimed & IGNORED_BY_DEFAULT, note_arrival);
    note_arrival(DOORBELL);
}

signal_set set_host_mask(signal_set mask) {
    signal_set earlier = 0;
    host(HOST_SIGPROCMASK, SIG_SETMASK, host_address(&mask), host_address(&earlier));
    return earlier;
}

void forget_host_alarm(void) { arrived &= ~SIGNAL_BIT(SIGALRM); }

void gather_signals(void) {
    signal_set fresh = atomic_exchange(&arrived, 0);
    bool has_rung = fresh & SIGNAL_BIT(DOORBELL);

    /* Mail only describes a signal. That the host passed it on is what shows it was allowed. */
    signal_set undescribed = fresh & ~SIGNAL_BIT(DOORBELL);
    struct signal signal;
    while (fresh && take_mail(has_rung ? fresh | MAILED_ONLY : fresh, &signal)) {
        undescribed &= ~SIGNAL_BIT(signal.number);
        queue_signal(NULL, signal);
    }
    /* A failed write raises its own SIGPIPE, in the right thread. */
    undescribed &= ~SIGNAL_BIT(SIGPIPE);
    if ((undescribed & SIGNAL_BIT(SIGALRM)) && acknowledge_host_timer()) undescribed &= ~SIGNAL_BIT(SIGALRM);
    for (; undescribed; undescribed &= undescribed - 1) {
        queue_signal(NULL, (struct signal){__builtin_ctzll(undescribed) + 1, SI_USER});
    }

    if (has_rung) {
        /* A child that has just ended may have sent one from outside, which the timer would find too late. */
        take_runner_signals();
        collect_children();
        restore_host_locks();
        if (has_become_listener()) listen_to_runner();
    }
    expire_timers();
}

_Noreturn void die_by_signal(int number) {
    defer_signals();
    tell_runner_of_death(number);
    prepare_to_end();
    int host_number = number;
    if (number > LAST_HOST_SIGNAL) {
        /* Nobody waits for the first process, whose status becomes that of lind-boot. */
        if (own_pid() == FIRST_PID) end_process(128 + number);
        own_entry()->fatal_signal = number;
        host_number = SIGKILL;
    }
    if (host_number != SIGKILL) set_host_handlers(SIGNAL_BIT(number), SIG_DFL);
    set_host_mask(0);
    /* The main thread can miss a signal that comes just as it blocks. */
    for (;;) {
        if (host(HOST_KILL, own_pid(), host_number) < 0) end_process(128 + number);
        _Atomic int nothing = 0;
        futex_sleep(&nothing, 0, 10 * MILLISECOND, false);
    }
}
