/* The requests that programs make without asking whether they exist. Others fail as on an older Linux. */
#include "processes.h"

#include <stdarg.h>
#include <sys/prctl.h>

enum { NAME_SIZE = 16 };

static _Thread_local char thread_name[NAME_SIZE];
static bool is_undumpable;

void signal_orphans_of(pid_t parent) {
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        if (pid == parent || process_entry(pid)->parent != parent) continue;
        int number = atomic_exchange(&shared->signals_at_parents_death[pid], 0);
        if (is_signal(number)) mail_signal(pid, (struct signal){number, SI_USER, parent});
    }
}

static int control_process(int request, unsigned long argument) {
    switch (request) {
    case PR_SET_PDEATHSIG:
        if (argument > LAST_SIGNAL) return -EINVAL;
        shared->signals_at_parents_death[own_pid()] = argument;
        return 0;
    case PR_GET_PDEATHSIG:
        *(int *)argument = shared->signals_at_parents_death[own_pid()];
        return 0;
    case PR_SET_NAME:
        strncpy(thread_name, (const char *)argument, NAME_SIZE - 1);
        return 0;
    case PR_GET_NAME:
        strlcpy((char *)argument, *thread_name ? thread_name : program_invocation_short_name, NAME_SIZE);
        return 0;
    case PR_SET_DUMPABLE:
        if (argument > 1) return -EINVAL;
        is_undumpable = !argument;
        return 0;
    case PR_GET_DUMPABLE: return !is_undumpable;
    /* No exec gives a process other ids. */
    case PR_SET_NO_NEW_PRIVS: return argument == 1 ? 0 : -EINVAL;
    case PR_GET_NO_NEW_PRIVS: return 1;
    default: return -EINVAL;
    }
}

int prctl(int request, ...) {
    va_list rest;
    va_start(rest, request);
    bool takes_argument = request != PR_GET_DUMPABLE && request != PR_GET_NO_NEW_PRIVS;
    unsigned long argument = takes_argument ? va_arg(rest, unsigned long) : 0;
    va_end(rest);
    return with_errno(control_process(request, argument));
}
ALSO_NAMED(prctl, __prctl_time64);
