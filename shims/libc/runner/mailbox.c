/* Signals from outside, and news of traps.

   lind-boot has no way to send a signal to a program. So lind-run counts them in a file that all
   processes map, and one of those looks at it from a timer, once it has a use for any. */
#include "runner.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "processes.h"
#include "timers.h"

#define MAILBOX_FILE "/run/lind-cc/mailbox"
#define POLL_INTERVAL (50 * MILLISECOND)
#define FORWARDED                                                                                \
    (SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGUSR1) |       \
     SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGWINCH))

/* src/runner/mailbox.rs has the same layout. Static programs keep it, so it can only grow. */
static volatile struct {
    /* lind-run writes these, by signal. */
    unsigned char sent[32], is_for_group[32], is_ignored_at_start[32];
    /* The listener writes these. */
    unsigned char taken[32], is_wanted[32];
    unsigned char first_process_died_of, has_started;
    /* Zero stands for the first process. */
    unsigned short listener;
    /* lind-run writes this, by process. */
    unsigned char trapped_with[PID_COUNT];
} *mailbox;

static bool is_listener(void) { return mailbox && (mailbox->listener ?: FIRST_PID) == own_pid(); }

signal_set attach_mailbox(void) {
    if (!shared->has_runner) return 0;
    int fd = host(HOST_OPENAT, AT_FDCWD, host_address(MAILBOX_FILE), O_RDWR | O_CLOEXEC, 0);
    if (fd < 0) return 0;
    int address = host(HOST_MMAP, 0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    host(HOST_CLOSE, fd);
    if (is_host_error(address)) return 0;
    mailbox = (void *)address;

    /* A tick of the program that executed this one may still be on its way. */
    if (is_listener() && mailbox->is_wanted[SIGALRM]) expect_host_alarms();

    signal_set ignored = 0;
    for (int number = 1; !mailbox->has_started && number <= LAST_HOST_SIGNAL; number++) {
        if (mailbox->is_ignored_at_start[number]) ignored |= SIGNAL_BIT(number);
    }
    mailbox->has_started = true;
    return ignored;
}

/* A child of fork inherits its parent's. */
static pid_t listening_as;

bool has_become_listener(void) { return is_listener() && listening_as != own_pid(); }

void listen_to_runner(void) {
    if (!is_listener()) return;
    listening_as = own_pid();
    signal_set wanted = claimed_signals();
    for (int number = 1; number <= LAST_HOST_SIGNAL; number++) mailbox->is_wanted[number] = wanted >> (number - 1) & 1;
    next_timer_check = 0;
    current_thread()->attention = 1;
}

/* A terminal sends its signals to a whole process group. */
static void pass_to_own_group(struct signal signal) {
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        const struct process *process = process_entry(pid);
        if (pid != own_pid() && is_in_use(process) && process->group == own_entry()->group) mail_signal(pid, signal);
    }
}

nanoseconds take_runner_signals(void) {
    if (!is_listener()) return NEVER;
    for (int number = 1; number <= LAST_HOST_SIGNAL; number++) {
        unsigned char sent = mailbox->sent[number];
        if (sent == mailbox->taken[number]) continue;
        mailbox->taken[number] = sent;
        struct signal signal = {number, mailbox->is_for_group[number] ? SI_KERNEL : SI_USER};
        if (signal.code == SI_KERNEL) pass_to_own_group(signal);
        queue_signal(NULL, signal);
    }
    return claimed_signals() & FORWARDED ? POLL_INTERVAL : NEVER;
}

void stop_listening_to_runner(void) {
    if (!is_listener()) return;
    for (int number = 1; number <= LAST_HOST_SIGNAL; number++) mailbox->is_wanted[number] = false;
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        if (pid == own_pid() || !is_in_use(process_entry(pid)) || process_entry(pid)->state == PROCESS_ZOMBIE) continue;
        mailbox->listener = pid;
        if (is_alive(pid)) return;
    }
}

void tell_runner_of_death(int signal) {
    if (mailbox && own_pid() == FIRST_PID) mailbox->first_process_died_of = signal;
}

int signal_of_trap(pid_t pid) { return mailbox && is_pid(pid) ? mailbox->trapped_with[pid] & 0x7f : 0; }
