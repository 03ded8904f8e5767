/* Terminals. Of all the requests, the host passes on only the one for the window's size, and aborts
   at the others. So a terminal can be told from a file, but its modes cannot be read or changed. */
#include "descriptors.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>
#include <termios.h>

#include "processes.h"

static int check_terminal(int fd) {
    struct winsize size;
    return is_epoll(fd) ? -ENOTTY : host(HOST_IOCTL, fd, TIOCGWINSZ, host_address(&size));
}

/* The modes that a shell leaves a terminal in when it starts a program. */
static const struct termios usual_modes = {
    .c_iflag = ICRNL | IXON,
    .c_oflag = OPOST | ONLCR,
    .c_cflag = B38400 | CS8 | CREAD,
    .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    .c_cc = {[VINTR] = CINTR, [VQUIT] = CQUIT, [VERASE] = CERASE, [VKILL] = CKILL, [VEOF] = CEOF, [VMIN] = 1, [VSTART] = CSTART,
             [VSTOP] = CSTOP, [VSUSP] = CSUSP, [VREPRINT] = CREPRINT, [VDISCARD] = CDISCARD, [VWERASE] = CWERASE, [VLNEXT] = CLNEXT},
    .c_ispeed = B38400,
    .c_ospeed = B38400,
};

/* glibc builds isatty on this. */
int tcgetattr(int fd, struct termios *modes) {
    int error = check_terminal(fd);
    if (!error) *modes = usual_modes;
    return with_errno(error);
}

/* POSIX wants EINVAL if no change can be made. */
int tcsetattr(int fd, int when, const struct termios *modes) {
    bool is_unchanged = memcmp(modes, &usual_modes, offsetof(struct termios, c_cc) + sizeof modes->c_cc) == 0;
    return with_errno(check_terminal(fd) ?: is_unchanged && when >= TCSANOW && when <= TCSAFLUSH ? 0 : -EINVAL);
}

/* A write returns only once the terminal has the bytes. */
int tcdrain(int fd) { return with_errno(check_terminal(fd)); }

static int discard_input(int fd) {
    char bytes[256];
    int waiting = 0;
    while (host(HOST_IOCTL, fd, FIONREAD, host_address(&waiting)) == 0 && waiting > 0) {
        if (host(HOST_READ, fd, host_address(bytes), MINIMUM((size_t)waiting, sizeof bytes)) <= 0) break;
    }
    return 0;
}

static int control_terminal(int fd, unsigned long request, void *argument) {
    int error = check_terminal(fd);
    if (error) return error;
    switch (request) {
    /* The host's terminal knows nothing of our groups. Shells only need to find what they set. */
    case TIOCGPGRP: *(pid_t *)argument = to_public(shared->foreground_group ?: OUTER_LEADER); return 0;
    case TIOCSPGRP:
        if (!is_group_in_session(from_public(*(pid_t *)argument), own_entry()->session)) return -EPERM;
        shared->foreground_group = from_public(*(pid_t *)argument);
        return 0;
    case TIOCGSID: *(pid_t *)argument = to_public(OUTER_LEADER); return 0;
    case TCFLSH: return (intptr_t)argument == TCOFLUSH ? 0 : discard_input(fd);
    default: return -EINVAL;
    }
}

static int control(int fd, unsigned long request, void *argument) {
    switch (request) {
    case FIOCLEX:
    case FIONCLEX: return set_closes_on_exec(fd, request == FIOCLEX);
    case FIONBIO:
    case FIOASYNC:
    case FIONREAD:
    case TIOCGWINSZ: return is_epoll(fd) ? -ENOTTY : host(HOST_IOCTL, fd, request, host_address(argument));
    default: return control_terminal(fd, request, argument);
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = request == FIOCLEX || request == FIONCLEX ? NULL : va_arg(rest, void *);
    va_end(rest);
    return with_errno(control(fd, request, argument));
}
