#include "signals.h"

static int change_mask(int how, const sigset_t *set, sigset_t *earlier) {
    signal_set mask = current_thread()->mask, wanted = mask;
    if (set) {
        switch (how) {
        case SIG_BLOCK: wanted |= from_sigset(set); break;
        case SIG_UNBLOCK: wanted &= ~from_sigset(set); break;
        case SIG_SETMASK: wanted = from_sigset(set); break;
        default: return -EINVAL;
        }
    }
    if (earlier) to_sigset(mask, earlier);
    set_signal_mask(wanted);
    return 0;
}

int sigprocmask(int how, const sigset_t *set, sigset_t *earlier) { return with_errno(change_mask(how, set, earlier)); }

int pthread_sigmask(int how, const sigset_t *set, sigset_t *earlier) { return -change_mask(how, set, earlier); }

int sigpending(sigset_t *set) {
    struct thread *self = current_thread();
    acquire(&process_lock);
    gather_signals();
    signal_set pending = pending_signals(self) & self->mask;
    release(&process_lock);
    *set = (sigset_t){0};
    to_sigset(pending, set);
    return 0;
}
