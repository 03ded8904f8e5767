/* Sending signals. */
#include "signals.h"

#include <stdlib.h>
#include <unistd.h>

#include "processes.h"
#include "runner.h"

/* Zero only asks whether the receiver exists. */
static bool can_be_sent(int number) { return number == 0 || is_signal(number); }

static int signal_self(struct thread *thread, struct signal signal) {
    if (signal.number == 0) return 0;
    acquire(&process_lock);
    int outcome = !thread || thread->state == THREAD_RUNNING ? queue_signal(thread, signal) : 0;
    release(&process_lock);
    return outcome;
}

int signal_thread(struct thread *thread, int number, int code, int value) {
    if (!can_be_sent(number)) return -EINVAL;
    if (thread->state == THREAD_UNUSED) return -ESRCH;
    return signal_self(thread, (struct signal){number, code, own_pid(), value});
}

enum { EVERY_GROUP = -1 };

static int signal_group(pid_t group, struct signal signal) {
    if (!can_be_sent(signal.number)) return -EINVAL;
    int outcome = -ESRCH;
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        const struct process *process = process_entry(pid);
        bool is_chosen = group == EVERY_GROUP ? pid != FIRST_PID : process->group == group;
        if (is_chosen && pid != own_pid() && is_in_use(process) && mail_signal(pid, signal) == 0) outcome = 0;
    }
    /* Last, since it may be our end. */
    return own_entry()->group == group ? signal_self(NULL, signal) : outcome;
}

/* Takes a public id. */
static int signal_processes(pid_t public_selector, struct signal signal) {
    if (!can_be_sent(signal.number)) return -EINVAL;
    pid_t selector = from_public(public_selector);
    if (shared->runner_pid && (selector == OUTSIDE || selector == -OUTSIDE)) return signal_outside(public_selector, signal.number);
    if (selector == own_pid()) return signal_self(NULL, signal);
    if (selector > 0) return mail_signal(selector, signal);
    if (selector == -1) {
        int inside = signal_group(EVERY_GROUP, signal);
        return shared->runner_pid && signal_outside(-1, signal.number) == 0 ? 0 : inside;
    }
    return signal_group(selector == 0 ? own_entry()->group : -(unsigned)selector, signal);
}

/* Not through kill, to which group 1 means every process. */
int killpg(pid_t group, int number) {
    if (group < 0) return with_errno(-EINVAL);
    struct signal signal = {number, SI_USER, own_pid()};
    return with_errno(group == 1 ? signal_group(from_public(group), signal) : signal_processes(-group, signal));
}

int kill(pid_t pid, int number) { return with_errno(signal_processes(pid, (struct signal){number, SI_USER, own_pid()})); }

int sigqueue(pid_t pid, int number, const union sigval value) {
    if (pid <= 0) return with_errno(-ESRCH);
    return with_errno(signal_processes(pid, (struct signal){number, SI_QUEUE, own_pid(), value.sival_int}));
}

/* How glibc's asynchronous I/O and name look-ups announce that they are done. */
int __aio_sigqueue(int number, const union sigval value, pid_t caller) {
    return with_errno(signal_processes(caller, (struct signal){number, SI_ASYNCIO, own_pid(), value.sival_int}));
}

int __gai_sigqueue(int number, const union sigval value, pid_t caller) {
    return with_errno(signal_processes(caller, (struct signal){number, SI_ASYNCNL, own_pid(), value.sival_int}));
}

int raise(int number) { return with_errno(signal_thread(current_thread(), number, SI_TKILL, 0)); }

int pthread_kill(pthread_t thread, int number) { return -signal_thread((struct thread *)thread, number, SI_TKILL, 0); }

int pthread_sigqueue(pthread_t thread, int number, const union sigval value) {
    return -signal_thread((struct thread *)thread, number, SI_QUEUE, value.sival_int);
}

int tgkill(pid_t process, pid_t id, int number) {
    if (process <= 0 || id <= 0) return with_errno(-EINVAL);
    if (process != getpid()) return id == process ? kill(process, number) : with_errno(-EPERM);
    acquire(&process_lock);
    struct thread *thread = find_thread(thread_from_public(id));
    release(&process_lock);
    return with_errno(thread ? signal_thread(thread, number, SI_TKILL, 0) : -ESRCH);
}

_Noreturn void abort(void) {
    struct thread *self = current_thread();
    /* A handler gets its chance, unless the library itself has failed halfway. */
    if (self->deferrals == 0) {
        set_signal_mask(self->mask & ~SIGNAL_BIT(SIGABRT));
        signal_thread(self, SIGABRT, SI_TKILL, 0);
    }
    die_by_signal(SIGABRT);
}
