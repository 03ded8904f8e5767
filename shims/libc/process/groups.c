/* Process groups and sessions. */
#include "processes.h"

#include <unistd.h>

pid_t getppid(void) {
    pid_t parent = own_entry()->parent;
    if (own_pid() == FIRST_PID) return shared->runner_pid ? shared->runner_parent : host(HOST_GETPPID);
    /* Init, or outside the shell the first process, which stands in for it. */
    return is_alive(parent) ? to_public(parent) : 1;
}

/* Zero stands for the caller. */
static struct process *find_process(pid_t pid) {
    if (pid == 0) return own_entry();
    return is_pid(pid) && is_in_use(process_entry(pid)) ? process_entry(pid) : NULL;
}

pid_t getpgid(pid_t pid) {
    struct process *process = find_process(from_public(pid));
    return with_errno(process ? to_public(process->group) : -ESRCH);
}

pid_t getpgrp(void) { return to_public(own_entry()->group); }

pid_t getsid(pid_t pid) {
    struct process *process = find_process(from_public(pid));
    return with_errno(process ? to_public(process->session) : -ESRCH);
}

bool is_group_in_session(pid_t group, pid_t session) {
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        const struct process *process = process_entry(pid);
        if (is_in_use(process) && process->group == group && process->session == session) return true;
    }
    return false;
}

static int move_to_group(pid_t pid, pid_t group) {
    struct process *process = find_process(pid);
    if (!process || (pid != own_pid() && process->parent != own_pid())) return -ESRCH;
    if (process->session != own_entry()->session) return -EPERM;
    if (pid != own_pid() && process->has_executed) return -EACCES;
    if (process->session == pid || (group != pid && !is_group_in_session(group, process->session))) return -EPERM;
    process->group = group;
    return 0;
}

int setpgid(pid_t pid, pid_t group) {
    if (group < 0) return with_errno(-EINVAL);
    pid = from_public(pid) ?: own_pid();
    acquire_shared(&shared->lock);
    int outcome = move_to_group(pid, from_public(group) ?: pid);
    release_shared(&shared->lock);
    return with_errno(outcome);
}

pid_t setsid(void) {
    struct process *self = own_entry();
    acquire_shared(&shared->lock);
    bool leads_group = is_group_in_session(own_pid(), self->session);
    if (!leads_group) self->group = self->session = own_pid();
    release_shared(&shared->lock);
    return with_errno(leads_group ? -EPERM : getpid());
}
