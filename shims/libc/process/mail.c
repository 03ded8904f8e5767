/* Signals to other processes. The host carries a number, and the mail says the rest. */
#include "processes.h"

static unsigned mail_count(void) { return MINIMUM(shared->mail_count, MAIL_COUNT); }

static void remove_mail(unsigned index) {
    unsigned count = mail_count();
    if (index >= count) return;
    memmove(&shared->mail[index], &shared->mail[index + 1], (count - 1 - index) * sizeof *shared->mail);
    shared->mail_count = count - 1;
}

int post_mail(pid_t receiver, struct signal signal) {
    unsigned count = mail_count(), waiting = 0;
    for (unsigned index = count; index-- > 0;) {
        if (shared->mail[index].receiver != receiver) continue;
        waiting++;
        if (signal.number <= LAST_HOST_SIGNAL && shared->mail[index].signal.number == signal.number) remove_mail(index);
    }
    count = mail_count();
    if (count == MAIL_COUNT || (signal.number > LAST_HOST_SIGNAL && waiting >= SIGNAL_QUEUE_SIZE)) return -EAGAIN;
    shared->mail[count] = (struct mail){receiver, signal};
    shared->mail_count = count + 1;
    return 0;
}

void discard_mail(pid_t receiver) {
    for (unsigned index = mail_count(); index-- > 0;) {
        if (shared->mail[index].receiver == receiver) remove_mail(index);
    }
}

bool take_mail(signal_set wanted, struct signal *taken) {
    bool is_found = false;
    acquire_shared(&shared->lock);
    for (unsigned index = 0; index < mail_count() && !is_found; index++) {
        *taken = shared->mail[index].signal;
        is_found = shared->mail[index].receiver == own_pid() && is_signal(taken->number) && (wanted & SIGNAL_BIT(taken->number));
        if (is_found) remove_mail(index);
    }
    release_shared(&shared->lock);
    return is_found;
}

/* With the lock, so that the receiver cannot start an exec in between. */
static int send(pid_t receiver, struct signal signal) {
    const struct process *process = process_entry(receiver);
    if (process->state == PROCESS_ZOMBIE) return 0;
    if (process->state == PROCESS_GONE) return -ESRCH;

    signal_set mailed_only = MAILED_ONLY | (process->state == PROCESS_FOREIGN ? process->shielded : 0);
    bool only_rings = signal.number == 0 || (mailed_only & SIGNAL_BIT(signal.number));
    int error = signal.number == 0 ? 0 : post_mail(receiver, signal);
    if (error && only_rings) return error;

    int outcome = host(HOST_KILL, receiver, only_rings ? DOORBELL : signal.number);
    if (outcome < 0 && signal.number != 0 && !error) remove_mail(mail_count() - 1);
    /* The host has forgotten a child that has ended, but its parent has yet to wait for it. */
    if (outcome == -ESRCH && is_in_use(process) && (process->parent == own_pid() || is_alive(process->parent))) return 0;
    return outcome;
}

int mail_signal(pid_t receiver, struct signal signal) {
    if (!is_pid(receiver)) return -ESRCH;
    acquire_shared(&shared->lock);
    int outcome = send(receiver, signal);
    release_shared(&shared->lock);
    return outcome;
}
