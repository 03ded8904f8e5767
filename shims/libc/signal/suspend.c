/* Waiting for a signal. */
#include "signals.h"

#include <unistd.h>

struct wait begin_masked_wait(const sigset_t *mask, nanoseconds deadline, signal_set *earlier) {
    struct wait wait = begin_wait(INTERRUPTIBLE | CANCELLABLE, CLOCK_MONOTONIC, deadline);
    *earlier = current_thread()->mask;
    if (mask) set_signal_mask(from_sigset(mask));
    return wait;
}

static int wait_for_handler(const sigset_t *mask) {
    signal_set earlier;
    struct wait wait = begin_masked_wait(mask, NEVER, &earlier);
    while (pause_wait(&wait, NEVER) == 0) {}
    set_signal_mask(earlier);
    return with_errno(-EINTR);
}

int sigsuspend(const sigset_t *mask) { return wait_for_handler(mask); }

int pause(void) { return wait_for_handler(NULL); }

int take_awaited_signal(const sigset_t *set, siginfo_t *info, nanoseconds timeout) {
    struct thread *self = current_thread();
    signal_set wanted = from_sigset(set) & ~UNBLOCKABLE;
    claim_from_host(wanted);
    struct wait wait = begin_wait(INTERRUPTIBLE | CANCELLABLE, CLOCK_MONOTONIC, deadline_after(timeout));
    struct signal signal;
    siginfo_t description;
    int error = 0;
    for (;;) {
        acquire(&process_lock);
        self->awaited = wanted;
        gather_signals();
        int events = process_events;
        bool is_taken = take_signal(self, wanted, &signal);
        if (is_taken) describe_signal(signal, &description);
        if (is_taken || error) self->awaited = 0;
        release(&process_lock);

        if (is_taken) break;
        if (error) return error == -ETIMEDOUT ? -EAGAIN : error;
        error = wait_for_change(&wait, &process_events, events, false);
    }
    /* As in glibc, so that raise looks like kill. */
    if (description.si_code == SI_TKILL) description.si_code = SI_USER;
    if (info) *info = description;
    return signal.number;
}
