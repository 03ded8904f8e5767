/* Children that end, stop and continue.

   The host's waitpid spins, and ignores WNOHANG for a given child. So each status is fetched when
   the doorbell rings, and waits in the child's entry. */
#include "processes.h"

#include "record_locks.h"
#include "runner.h"

static bool is_own_child(pid_t pid) {
    return pid != own_pid() && is_in_use(process_entry(pid)) && process_entry(pid)->parent == own_pid();
}

void report_to_parent(int status) {
    struct process *self = own_entry();
    acquire_shared(&shared->lock);
    self->status = status;
    self->has_news = true;
    self->is_news_announced = false;
    if (self->parent != own_pid()) is_alive(self->parent);
    release_shared(&shared->lock);
}

static struct signal signal_for(pid_t child, int status) {
    if (WIFEXITED(status)) return (struct signal){SIGCHLD, CLD_EXITED, child, WEXITSTATUS(status)};
    if (WIFCONTINUED(status)) return (struct signal){SIGCHLD, CLD_CONTINUED, child, SIGCONT};
    if (WIFSTOPPED(status)) return (struct signal){SIGCHLD, CLD_STOPPED, child, WSTOPSIG(status)};
    return (struct signal){SIGCHLD, CLD_KILLED, child, WTERMSIG(status)};
}

static void bury(pid_t pid, int status) {
    /* The host reports the end before it closes the child's files. It ignores this signal. */
    while (host(HOST_KILL, pid, SIGURG) == 0) host(HOST_SCHED_YIELD);

    struct process *child = process_entry(pid);
    acquire_shared(&shared->lock);
    enter_process(pid, own_pid(), own_entry()->group, own_entry()->session);
    child->status = child->fatal_signal ?: signal_of_trap(pid) ?: status;
    child->has_news = true;
    child->is_news_announced = false;
    child->state = PROCESS_ZOMBIE;
    discard_mail(pid);
    drop_record_locks_of(pid);
    release_shared(&shared->lock);
    futex_wake(&child->state, INT_MAX, true);
    /* One that was killed could not do this itself. */
    signal_orphans_of(pid);
}

static void announce(pid_t pid) {
    struct process *child = process_entry(pid);
    const struct signal_action *action = &signal_actions[SIGCHLD];
    acquire_shared(&shared->lock);
    int status = child->status;
    bool has_ended = child->state == PROCESS_ZOMBIE;
    child->is_news_announced = true;
    if (has_ended && (action->handler == SIG_IGN || (action->flags & SA_NOCLDWAIT))) child->state = PROCESS_GONE;
    release_shared(&shared->lock);

    if (action->handler != SIG_IGN && (has_ended || !(action->flags & SA_NOCLDSTOP))) {
        queue_signal(NULL, signal_for(pid, status));
    }
    announce_event();
}

/* Whether the host knows of children that still run. It alone knows those of an earlier program
   with another library. */
static bool has_running_children;

void collect_children(void) {
    int status = 0;
    pid_t ended;
    while ((ended = host(HOST_WAITPID, -1, host_address(&status), WNOHANG)) > 0) bury(ended, status);
    has_running_children = ended == 0;
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        const struct process *child = process_entry(pid);
        if (child->has_news && !child->is_news_announced && is_own_child(pid)) announce(pid);
    }
}

static bool is_selected(pid_t pid, pid_t selector) {
    if (selector > 0) return pid == selector;
    return selector == -1 || process_entry(pid)->group == (selector == 0 ? own_entry()->group : -selector);
}

static bool is_wanted(const struct process *child, int options) {
    if (!child->has_news) return false;
    if (child->state == PROCESS_ZOMBIE) return options & WEXITED;
    return options & (WIFCONTINUED(child->status) ? WCONTINUED : WSTOPPED);
}

/* With both locks. Returns 1 for news, 0 if there is none yet, or -ECHILD. */
static int find_news(pid_t selector, int options, struct child_news *news) {
    bool may_be_unknown = selector == -1 || (is_pid(selector) && process_entry(selector)->state == PROCESS_UNKNOWN && is_alive(selector));
    int outcome = has_running_children && may_be_unknown ? 0 : -ECHILD;
    for (pid_t pid = FIRST_PID; pid <= last_pid(); pid++) {
        struct process *child = process_entry(pid);
        if (!is_own_child(pid) || !is_selected(pid, selector)) continue;
        if (child->state != PROCESS_ZOMBIE) outcome = 0;
        if (!is_wanted(child, options)) continue;

        *news = (struct child_news){pid, child->status, child->own_time + child->childrens_time};
        if (options & WNOWAIT) return 1;
        child->has_news = false;
        if (child->state == PROCESS_ZOMBIE) {
            child->state = PROCESS_GONE;
            own_entry()->childrens_time += news->time;
        }
        return 1;
    }
    return outcome;
}

int wait_for_child(pid_t selector, int options, struct child_news *news) {
    struct wait wait = begin_wait(RESTARTABLE | CANCELLABLE, CLOCK_MONOTONIC, NEVER);
    *news = (struct child_news){0};
    /* A handler of SIGCHLD must not run between the news and our look at it: the wait would fail
       with EINTR, or the handler would take the child that we wait for. */
    defer_signals();
    int outcome, interruption = 0;
    for (;;) {
        acquire(&process_lock);
        gather_signals();
        collect_children();
        int events = process_events;
        acquire_shared(&shared->lock);
        outcome = find_news(selector, options, news);
        release_shared(&shared->lock);
        release(&process_lock);
        if (outcome != 0 || (options & WNOHANG)) break;
        if (interruption) {
            outcome = interruption;
            break;
        }

        allow_signals();
        interruption = check_wait(&wait);
        defer_signals();
        if (!interruption) sleep_one_slice(&wait, &process_events, events, false, NEVER);
    }
    allow_signals();
    return MINIMUM(outcome, 0);
}

int wait_as_waitpid(pid_t selector, int *status, int options, nanoseconds *time) {
    if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WCLONE | __WNOTHREAD)) return -EINVAL;
    if (selector == INT_MIN) return -ESRCH;
    struct child_news news;
    int error = wait_for_child(from_public(selector), options | WEXITED, &news);
    if (error) return error;
    if (status && news.pid) *status = news.status;
    if (time) *time = news.time;
    return to_public(news.pid);
}

pid_t waitpid(pid_t selector, int *status, int options) { return with_errno(wait_as_waitpid(selector, status, options, NULL)); }

pid_t wait(int *status) { return with_errno(wait_as_waitpid(-1, status, 0, NULL)); }

int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    const int events = WEXITED | WSTOPPED | WCONTINUED;
    if (!(options & events) || (options & ~(events | WNOHANG | WNOWAIT | __WALL | __WCLONE | __WNOTHREAD))) {
        return with_errno(-EINVAL);
    }
    pid_t selector;
    if (type == P_ALL) {
        selector = -1;
    } else if (type == P_PID && (pid_t)id > 0) {
        selector = from_public(id);
    } else if (type == P_PGID && (pid_t)id >= 0) {
        selector = from_public(id) == own_entry()->group ? 0 : -from_public(id);
    } else {
        return with_errno(-EINVAL);
    }

    struct child_news news;
    int error = wait_for_child(selector, options, &news);
    if (error || !info) return with_errno(error);
    *info = (siginfo_t){0};
    if (news.pid) describe_signal(signal_for(news.pid, news.status), info);
    return 0;
}
