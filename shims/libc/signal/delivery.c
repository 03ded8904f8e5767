/* What a thread does when it is asked for attention. */
#include "signals.h"

#include <ucontext.h>

#include "processes.h"
#include "program.h"

static struct {
    /* Not a library_lock: the thread that waits for its turn should still take signals. */
    pthread_mutex_t turn;
    void (*job)(void *);
    void *argument;
    _Atomic int is_waiting;
} request;

void run_on_main_thread(void (*job)(void *), void *argument) {
    if (current_thread() == main_thread) return job(argument);
    pthread_mutex_lock(&request.turn);
    request.job = job;
    request.argument = argument;
    request.is_waiting = true;
    wake_thread(main_thread);
    struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    while (request.is_waiting) wait_for_change(&wait, &request.is_waiting, true, false);
    pthread_mutex_unlock(&request.turn);
}

void forget_main_thread_job(void) { memset(&request, 0, sizeof request); }

static void serve_request(void) {
    if (!request.is_waiting) return;
    request.job(request.argument);
    request.is_waiting = false;
    futex_wake(&request.is_waiting, 1, false);
}

void wake_all_threads(void) {
    for (struct thread *thread = main_thread; thread; thread = thread->next) wake_thread(thread);
}

/* With process_lock. */
static void stop_process(int number) {
    is_process_stopped = true;
    report_to_parent(__W_STOPCODE(number));
    wake_all_threads();
}

__attribute__((noinline)) static void call_handler(const struct signal_action *action, siginfo_t *info, ucontext_t *context) {
    if (action->flags & SA_SIGINFO) {
        call_signal_action((void (*)(int, siginfo_t *, void *))action->handler, info, context);
    } else {
        call_signal_handler(action->handler, info->si_signo);
    }
}

/* This has no frame of its own, so the stack pointer is free to move. */
__attribute__((noinline)) static void call_handler_on(char *stack_top, const struct signal_action *action,
                                                      siginfo_t *info, ucontext_t *context) {
    char *own_stack = stack_pointer();
    set_stack_pointer(stack_top);
    call_handler(action, info, context);
    set_stack_pointer(own_stack);
}

static void run_handler(struct thread *self, const struct signal_action *action, siginfo_t *info, signal_set mask) {
    stack_t stack = self->signal_stack;
    ucontext_t context = {.uc_stack = stack};
    to_sigset(mask, &context.uc_sigmask);
    /* The handler ends a sigwait, and may never return to it. */
    self->awaited = 0;
    self->handlers_run++;
    if (!(action->flags & SA_RESTART)) self->handlers_without_restart++;

    bool is_on_signal_stack = (uintptr_t)stack_pointer() - (uintptr_t)stack.ss_sp < stack.ss_size;
    if ((action->flags & SA_ONSTACK) && stack.ss_size > 0 && !is_on_signal_stack) {
        call_handler_on(__builtin_align_down((char *)stack.ss_sp + stack.ss_size, 16), action, info, &context);
    } else {
        call_handler(action, info, &context);
    }
    self->mask = from_sigset(&context.uc_sigmask) & ~UNBLOCKABLE;
    self->attention = 1;
}

/* With process_lock. Returns whether `action` has a handler to run, whose mask is then in force. */
static bool take_next_action(struct thread *self, struct signal_action *action, siginfo_t *info) {
    struct signal signal;
    while (!is_process_stopped && take_signal(self, ~self->mask & ~self->awaited, &signal)) {
        signal_set bit = SIGNAL_BIT(signal.number);
        *action = signal_actions[signal.number];
        if (action->handler == SIG_IGN || (action->handler == SIG_DFL && (bit & IGNORED_BY_DEFAULT))) continue;
        if (action->handler == SIG_DFL) {
            if (!(bit & STOPPING)) die_by_signal(signal.number);
            stop_process(signal.number);
            break;
        }
        if (action->flags & SA_RESETHAND) signal_actions[signal.number].handler = SIG_DFL;
        self->mask |= action->mask | (action->flags & SA_NODEFER ? 0 : bit);
        describe_signal(signal, info);
        return true;
    }
    return false;
}

void deliver_signals(void) {
    struct thread *self = current_thread();
    while (atomic_exchange(&self->attention, 0)) {
        struct signal_action action;
        siginfo_t info;
        signal_set mask = self->mask;

        defer_signals();
        self->looks_at_signals++;
        if (self == main_thread) {
            serve_request();
        } else {
            stand_still_if_held();
        }
        acquire(&process_lock);
        gather_signals();
        bool has_handler = take_next_action(self, &action, &info);
        release(&process_lock);
        if (is_process_stopped) {
            if (!self->attention) futex_sleep(&is_process_stopped, true, 100 * MILLISECOND, false);
            self->attention = 1;
        }
        self->deferrals--;

        if (has_handler) {
            /* If the handler jumps away, the signals after it must not be forgotten. */
            self->attention = 1;
            run_handler(self, &action, &info, mask);
        }
        if (self->is_cancel_asynchronous) exit_if_cancelled();
    }
}

void set_signal_mask(signal_set mask) {
    struct thread *self = current_thread();
    mask &= ~UNBLOCKABLE;
    if (mask == self->mask) return handle_signals();
    claim_from_host(mask);
    acquire(&process_lock);
    self->mask = mask;
    offer_pending_signals();
    release(&process_lock);
}
