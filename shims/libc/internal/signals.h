/* Signals.

   The host knows 31 signals, one mask and one thread, and tells a handler only the number. So
   masks, queues, actions and siginfo all live here. The host gets one handler, which only notes
   the arrival, for each signal whose default the program may not want. */
#pragma once
#include "thread.h"

enum { LAST_SIGNAL = 64, LAST_HOST_SIGNAL = 31, SIGNAL_QUEUE_SIZE = 256 };

/* Sent through the host, this makes a process look for mail and for changed children. A process
   with another C library ignores it. */
#define DOORBELL SIGCHLD

#define SIGNAL_BIT(number) ((signal_set)1 << ((number) - 1))
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define IGNORED_BY_DEFAULT (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))
#define STOPPING (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
/* What the host cannot do right, and so travels by mail and the doorbell alone. */
#define MAILED_ONLY (STOPPING | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGCHLD) | ~(signal_set)0 << LAST_HOST_SIGNAL)

/* One occurrence of a signal. */
struct signal {
    int number, code;
    /* The timer, if the code is SI_TIMER. */
    pid_t sender;
    /* A sigval, or a child's status. */
    int value;
    /* Of a timer, once the signal is taken. */
    int overruns;
};

struct signal_action {
    void (*handler)(int);
    int flags;
    signal_set mask;
};

static inline bool is_signal(int number) { return number > 0 && number <= LAST_SIGNAL; }

static inline signal_set from_sigset(const sigset_t *set) { return set->__val[0] | (signal_set)set->__val[1] << 32; }

static inline void to_sigset(signal_set signals, sigset_t *set) {
    set->__val[0] = signals;
    set->__val[1] = signals >> 32;
}

BEGIN_PRIVATE
/* signal/arrival.c */
void claim_from_host(signal_set signals);
signal_set claimed_signals(void);
/* Gives the host back the signals that it aborts at if they are pending across an exec. */
void prepare_host_for_exec(void);
void recover_host_after_exec(void);
signal_set set_host_mask(signal_set mask);
/* With process_lock: queues what came from other processes, children and timers. */
void gather_signals(void);
void forget_host_alarm(void);
_Noreturn void die_by_signal(int number);

/* signal/queue.c; all with process_lock. A null thread stands for the process. */
extern struct signal_action signal_actions[LAST_SIGNAL + 1];
/* Changes whenever a signal is queued or a child changes. */
extern _Atomic int process_events;
extern _Atomic int is_process_stopped;
void announce_event(void);
void wake_thread(struct thread *thread);
int queue_signal(struct thread *thread, struct signal signal);
bool take_signal(struct thread *thread, signal_set wanted, struct signal *taken);
signal_set pending_signals(struct thread *thread);
signal_set all_pending_signals(void);
bool is_timer_signal_pending(int timer);
void discard_signals(signal_set signals);
void discard_signals_of(struct thread *thread);
void offer_pending_signals(void);
signal_set ignored_signals(void);
void describe_signal(struct signal signal, siginfo_t *info);

/* signal/delivery.c */
void deliver_signals(void);
void set_signal_mask(signal_set mask);
/* Has the main thread call `job`, since only that one can fork and exec. */
void run_on_main_thread(void (*job)(void *), void *argument);
void forget_main_thread_job(void);
/* With process_lock. */
void wake_all_threads(void);

/* signal/kill.c and signal/suspend.c */
int signal_thread(struct thread *thread, int number, int code, int value);
int take_awaited_signal(const sigset_t *set, siginfo_t *info, nanoseconds timeout);
/* Begins a wait under `mask`, if that is not null. Signals that it unblocks count against the wait. */
struct wait begin_masked_wait(const sigset_t *mask, nanoseconds deadline, signal_set *earlier);
END_PRIVATE

static inline void handle_signals(void) {
    struct thread *self = current_thread();
    if (self->attention && self->deferrals == 0) deliver_signals();
}

static inline void defer_signals(void) {
    current_thread()->deferrals++;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void allow_signals(void) {
    atomic_signal_fence(memory_order_seq_cst);
    current_thread()->deferrals--;
    handle_signals();
}
