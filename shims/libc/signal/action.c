#include "signals.h"

/* glibc's sigaction has checked the number. */
int __libc_sigaction(int number, const struct sigaction *wanted, struct sigaction *earlier) {
    if (!is_signal(number) || (wanted && (SIGNAL_BIT(number) & UNBLOCKABLE))) return with_errno(-EINVAL);
    struct signal_action action;
    if (wanted) {
        action = (struct signal_action){wanted->sa_handler, wanted->sa_flags, from_sigset(&wanted->sa_mask) & ~UNBLOCKABLE};
    }

    acquire(&process_lock);
    struct signal_action replaced = signal_actions[number];
    if (wanted) {
        signal_actions[number] = action;
        if (action.handler != SIG_DFL) claim_from_host(SIGNAL_BIT(number));
        bool ignores = action.handler == SIG_IGN || (action.handler == SIG_DFL && (SIGNAL_BIT(number) & IGNORED_BY_DEFAULT));
        if (ignores) discard_signals(SIGNAL_BIT(number));
    }
    release(&process_lock);

    if (earlier) {
        *earlier = (struct sigaction){.sa_handler = replaced.handler, .sa_flags = replaced.flags};
        to_sigset(replaced.mask, &earlier->sa_mask);
    }
    return 0;
}

int sigaltstack(const stack_t *wanted, stack_t *earlier) {
    /* Linux's own lower bound. */
    enum { SMALLEST_STACK = 2048 };
    struct thread *self = current_thread();
    stack_t current = self->signal_stack;
    bool is_in_use = (uintptr_t)stack_pointer() - (uintptr_t)current.ss_sp < current.ss_size;
    if (wanted) {
        if (is_in_use) return with_errno(-EPERM);
        if (wanted->ss_flags != 0 && wanted->ss_flags != SS_DISABLE && wanted->ss_flags != SS_ONSTACK) {
            return with_errno(-EINVAL);
        }
        if (wanted->ss_flags != SS_DISABLE && wanted->ss_size < SMALLEST_STACK) return with_errno(-ENOMEM);
        defer_signals();
        self->signal_stack = wanted->ss_flags == SS_DISABLE ? (stack_t){0} : *wanted;
        allow_signals();
    }
    current.ss_flags = current.ss_size == 0 ? SS_DISABLE : is_in_use ? SS_ONSTACK : 0;
    if (earlier) *earlier = current;
    return 0;
}
