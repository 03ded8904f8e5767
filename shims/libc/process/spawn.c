/* glibc builds posix_spawn, posix_spawnp, system and popen on __spawni. */
#include "processes.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "descriptors.h"
#include "paths.h"
#include "spawn_actions.h"

struct spawn {
    const char *file;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments, *const *environment;
    bool searches_path;
    signal_set mask;
    pid_t child;
};

static int outcome_of(int result) { return result < 0 ? -errno : 0; }

static int apply_attributes(const posix_spawnattr_t *attributes) {
    int flags = attributes->__flags, error = 0;
    if (flags & POSIX_SPAWN_SETSCHEDULER) {
        error = outcome_of(sched_setscheduler(0, attributes->__policy, &attributes->__sp));
    } else if (flags & POSIX_SPAWN_SETSCHEDPARAM) {
        error = outcome_of(sched_setparam(0, &attributes->__sp));
    }
    if (!error && (flags & POSIX_SPAWN_SETSID)) error = outcome_of(setsid());
    if (!error && (flags & POSIX_SPAWN_SETPGROUP)) error = outcome_of(setpgid(0, attributes->__pgrp));
    if (!error && (flags & POSIX_SPAWN_RESETIDS)) error = outcome_of(seteuid(getuid()));
    if (!error && (flags & POSIX_SPAWN_RESETIDS)) error = outcome_of(setegid(getgid()));
    return error;
}

static int open_as(const struct __spawn_action *action) {
    close_descriptor(action->fd);
    int opened = open_at(AT_FDCWD, action->path, action->detail, action->mode, UNINTERRUPTIBLE);
    if (opened < 0 || opened == action->fd) return opened;
    int outcome = copy_descriptor_to(opened, action->fd, action->detail & O_CLOEXEC);
    close_descriptor(opened);
    return outcome;
}

static int apply_action(const struct __spawn_action *action) {
    switch (action->kind) {
    case SPAWN_CLOSE: close_descriptor(action->fd); return 0;
    case SPAWN_DUP2: return action->detail == action->fd ? host(HOST_FCNTL, action->fd, F_SETFD, 0, 0) : copy_descriptor_to(action->detail, action->fd, 0);
    case SPAWN_OPEN: return open_as(action);
    case SPAWN_CHDIR: return change_directory(action->path);
    case SPAWN_FCHDIR: return outcome_of(fchdir(action->fd));
    case SPAWN_CLOSE_FROM: return outcome_of(close_range(action->fd, UINT_MAX, 0));
    case SPAWN_TAKE_TERMINAL: return outcome_of(tcsetpgrp(action->fd, getpgrp()));
    }
    return -EINVAL;
}

/* As execvp, but a file of unknown format is no shell script. glibc's name for that. */
int __execvpex(const char *file, char *const arguments[], char *const environment[]);

/* Returns only with an error. Signals stay deferred, so the parent's handlers never run here. */
static int run_child(const struct spawn *spawn) {
    const posix_spawnattr_t *attributes = spawn->attributes;
    int flags = attributes ? attributes->__flags : 0;
    signal_set to_default = flags & POSIX_SPAWN_SETSIGDEF ? from_sigset(&attributes->__sd) : 0;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        bool stays_ignored = signal_actions[number].handler == SIG_IGN && !(to_default & SIGNAL_BIT(number));
        if (!stays_ignored) signal_actions[number] = (struct signal_action){SIG_DFL};
    }
    set_signal_mask(flags & POSIX_SPAWN_SETSIGMASK ? from_sigset(&attributes->__ss) : spawn->mask);

    int outcome = attributes ? apply_attributes(attributes) : 0;
    for (int index = 0; spawn->actions && index < spawn->actions->__used && outcome >= 0; index++) {
        outcome = apply_action(&spawn->actions->__actions[index]);
    }
    if (outcome < 0) return outcome;
    if (spawn->searches_path) return outcome_of(__execvpex(spawn->file, spawn->arguments, spawn->environment));
    return execute(AT_FDCWD, spawn->file, spawn->arguments, spawn->environment, 0);
}

static void start_child(void *argument) {
    struct spawn *spawn = argument;
    defer_signals();
    pid_t child = fork_process();
    if (child == 0) {
        own_entry()->spawn_error = -run_child(spawn);
        end_process(127);
    }
    spawn->child = child;
    allow_signals();
}

int __spawni(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
             char *const arguments[], char *const environment[], int glibc_flags) {
    enum { USES_PATH = 1, RETURNS_PIDFD = 4 };
    if (glibc_flags & RETURNS_PIDFD) return ENOSYS;
    struct thread *self = current_thread();
    struct spawn spawn = {file, actions, attributes, arguments, environment, glibc_flags & USES_PATH, self->mask};

    /* No handler may take a failed child before we do. */
    set_signal_mask(~(signal_set)0);
    run_on_main_thread(start_child, &spawn);
    int error = MAXIMUM(-spawn.child, 0);
    if (!error) {
        wait_until_executed(spawn.child);
        error = process_entry(spawn.child)->spawn_error;
        if (error) wait_as_waitpid(to_public(spawn.child), NULL, WNOHANG, NULL);
    }
    if (!error && pid) *pid = to_public(spawn.child);
    set_signal_mask(spawn.mask);
    return error;
}
