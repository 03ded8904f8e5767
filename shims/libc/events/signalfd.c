#include "events.h"

#include <fcntl.h>
#include <sys/signalfd.h>

/* Most programs have none, and then pay for no search. */
static bool has_had_any;

void update_signal_files(void) {
    for (int fd = 0; has_had_any && fd < DESCRIPTOR_COUNT; fd++) {
        if (event_kind(fd) == EVENT_SIGNALS) set_beacon(fd, all_pending_signals() & event_files[fd].signals);
    }
}

void renew_signal_files(void) {
    for (int fd = 0; has_had_any && fd < DESCRIPTOR_COUNT; fd++) {
        if (event_kind(fd) != EVENT_SIGNALS) continue;
        bool closes_on_exec = host(HOST_FCNTL, fd, F_GETFD, 0, 0) & FD_CLOEXEC;
        int fresh = open_beacon(host(HOST_FCNTL, fd, F_GETFL, 0, 0) & O_NONBLOCK);
        host(HOST_DUP2, fresh, fd);
        host(HOST_CLOSE, fresh);
        set_closes_on_exec(fd, closes_on_exec);
    }
}

int signalfd(int fd, const sigset_t *set, int flags) {
    if (fd != -1 && event_kind(fd) != EVENT_SIGNALS) return with_errno(host(HOST_FCNTL, fd, F_GETFD, 0, 0) < 0 ? -EBADF : -EINVAL);
    if (fd == -1) fd = open_beacon(flags);
    if (fd < 0) return with_errno(fd);
    acquire(&process_lock);
    event_files[fd] = (struct event_file){EVENT_SIGNALS, .signals = from_sigset(set) & ~UNBLOCKABLE};
    has_had_any = true;
    update_signal_files();
    release(&process_lock);
    return fd;
}

static struct signalfd_siginfo record_of(struct signal signal) {
    siginfo_t info;
    describe_signal(signal, &info);
    struct signalfd_siginfo record = {.ssi_signo = info.si_signo, .ssi_code = info.si_code};
    if (signal.code == SI_TIMER) {
        record.ssi_tid = info.si_timerid;
        record.ssi_overrun = info.si_overrun;
    } else {
        record.ssi_pid = info.si_pid;
        record.ssi_uid = info.si_uid;
    }
    if (signal.number == SIGCHLD && signal.code > 0) {
        record.ssi_status = signal.value;
    } else {
        record.ssi_ptr = (unsigned)(record.ssi_int = signal.value);
    }
    return record;
}

int read_signals(int fd, void *buffer, size_t size) {
    if (size < sizeof(struct signalfd_siginfo)) return -EINVAL;
    for (;;) {
        size_t length = 0;
        struct signal signal;
        acquire(&process_lock);
        gather_signals();
        while (size - length >= sizeof(struct signalfd_siginfo) && take_signal(current_thread(), event_files[fd].signals, &signal)) {
            struct signalfd_siginfo record = record_of(signal);
            memcpy((char *)buffer + length, &record, sizeof record);
            length += sizeof record;
        }
        release(&process_lock);
        if (length > 0) return length;
        int error = wait_for_beacon(fd, POLLIN);
        if (error) return error;
    }
}
