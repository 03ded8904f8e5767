/* exec of a program of the machine itself, which lind-run allows only within `lind-toolchain shell`.

   lind-run starts it with this process's descriptors. The process stays as its proxy: it passes signals
   on, and ends as the program does. src/runner/native_program.rs has the format of the request. */
#include "runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptors.h"
#include "processes.h"

enum { MILLISECONDS_BETWEEN_LOOKS = 20 };

struct descriptor {
    uint32_t fd, inode, kind, flags;
};

static uint32_t length_of(const char *const *list) {
    uint32_t length = 0;
    while (list && list[length]) length++;
    return length;
}

static bool send_list(int runner, const char *const *list) {
    for (; list && *list; list++) {
        if (!send_text(runner, *list)) return false;
    }
    return true;
}

/* The host does not tell which of its own descriptors is behind one of ours, so lind-run goes by what that
   refers to. A file may be open several times; O_NONBLOCK, which does nothing there, marks the right one
   until lind-run has found it. */
static bool send_descriptors(int runner) {
    for (int fd = 0; fd < DESCRIPTOR_COUNT; fd++) {
        struct stat status;
        if (host(HOST_FCNTL, fd, F_GETFD, 0, 0) != 0 || status_of(fd, &status) != 0) continue;
        int flags = host(HOST_FCNTL, fd, F_GETFL, 0, 0);
        if (S_ISREG(status.st_mode)) host(HOST_FCNTL, fd, F_SETFL, flags |= O_NONBLOCK, 0);
        struct descriptor descriptor = {fd, status.st_ino, status.st_mode & S_IFMT, flags};
        if (!send_to_runner(runner, &descriptor, sizeof descriptor) || receive_word(runner, ENOEXEC) != 0) return false;
    }
    return send_word(runner, -1);
}

static bool send_command(int runner, const struct native_command *command, const char *folder) {
    mode_t mask = umask(0);
    umask(mask);
    signal_set signals[] = {command->mask, ignored_signals()};
    return send_text(runner, command->path) && send_text(runner, folder) &&
           send_word(runner, length_of(command->prefix) + length_of(command->arguments)) &&
           send_list(runner, command->prefix) && send_list(runner, command->arguments) &&
           send_word(runner, length_of(command->environment)) && send_list(runner, command->environment) &&
           send_word(runner, mask) && send_to_runner(runner, signals, sizeof signals) && send_descriptors(runner);
}

static _Noreturn void end_with(int status) {
    if (WIFSIGNALED(status)) {
        signal_actions[WTERMSIG(status)] = (struct signal_action){SIG_DFL};
        set_signal_mask(~SIGNAL_BIT(WTERMSIG(status)));
        kill(getpid(), WTERMSIG(status));
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static _Noreturn void act_as_proxy(int runner) {
    if (has_had_threads) hold_other_threads();
    set_signal_mask(~(signal_set)0);
    /* Whoever deferred them is never returned to, and SIGKILL must get through. */
    current_thread()->deferrals = 0;
    for (int fd = 0; fd < DESCRIPTOR_COUNT; fd++) {
        if (fd != runner && host(HOST_FCNTL, fd, F_GETFD, 0, 0) >= 0) close_descriptor(fd);
    }
    own_entry()->has_executed = true;
    futex_wake(&own_entry()->state, INT_MAX, true);

    sigset_t passed_on;
    sigfillset(&passed_on);
    sigdelset(&passed_on, SIGCHLD);
    struct pollfd ending = {runner, POLLIN};
    while (poll_descriptors(&ending, 1, MILLISECONDS_BETWEEN_LOOKS * MILLISECOND, NULL) <= 0) {
        for (int number; (number = take_awaited_signal(&passed_on, NULL, 0)) > 0;) send_word(runner, number);
    }
    end_with(receive_word(runner, SIGKILL));
}

int become_native_program(const struct native_command *command) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) return -errno;
    int runner = connect_to_runner();
    if (runner < 0) return -ENOEXEC;
    /* An empty path is no question for machine code. The answer says whether to go on. */
    int error = send_text(runner, "") ? receive_word(runner, ENOEXEC) : ENOEXEC;
    if (!error) error = send_command(runner, command, folder) ? receive_word(runner, ENOEXEC) : ENOEXEC;
    if (!error) act_as_proxy(runner);
    host(HOST_CLOSE, runner);
    return -error;
}
