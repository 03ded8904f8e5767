/* Making, copying and closing descriptors. */
#include "descriptors.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "events.h"
#include "processes.h"
#include "record_locks.h"

library_lock descriptor_lock;

static bool is_open(int fd) { return host(HOST_FCNTL, fd, F_GETFD, 0, 0) >= 0; }

static bool is_below_limit(int fd) { return fd >= 0 && (uint64_t)fd < current_limit(RLIMIT_NOFILE); }

bool has_free_descriptors(int count) {
    for (int fd = current_limit(RLIMIT_NOFILE) - 1; fd >= 0 && count > 0; fd--) count -= !is_open(fd);
    return count == 0;
}

int accept_descriptor(int fd) {
    if (fd < 0 || is_below_limit(fd)) return fd;
    host(HOST_CLOSE, fd);
    return -EMFILE;
}

/* Whether the file was created has to be known, so that only a new one gets its mode corrected. */
static int create_with_mode(const struct path *path, int flags, mode_t mode) {
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    int fd = host(HOST_OPENAT, path->directory, host_address(path->name), is_unnamed ? flags : flags | O_EXCL, mode);
    if (fd >= 0) host(HOST_FCHMOD, fd, mode);
    return fd;
}

int open_at(int directory, const char *name, int flags, mode_t mode, enum wait_flags waiting) {
    /* As on the BSDs, the result shares its position with the original. */
    int named = descriptor_named(name);
    if (named >= 0) return is_open(named) ? copy_descriptor_from(named, 0, flags & O_CLOEXEC) : -ENOENT;
    struct path path;
    int error = find_path(&path, directory, name);
    if (error) return error;
    mode = apply_umask(mode & ALLPERMS);
    if (__OPEN_NEEDS_MODE(flags) && needs_chmod(mode)) {
        int fd = create_with_mode(&path, flags, mode);
        if (fd != -EEXIST) return accept_descriptor(fd);
    }
    uint64_t host_name = host_address(path.name);
    int fd = path.directory == AT_FDCWD ? blocking_host(waiting, -1, 0, HOST_OPEN, host_name, flags, mode)
                                        : blocking_host(waiting, -1, 0, HOST_OPENAT, path.directory, host_name, flags, mode);
    if (fd >= 0 && (flags & O_ACCMODE) == O_RDONLY) note_opened_path(fd, &path);
    return accept_descriptor(fd);
}

static int open_variadic(int directory, const char *name, int flags, va_list rest, enum wait_flags waiting) {
    return with_errno(open_at(directory, name, flags, __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0, waiting));
}

/* The last arguments are the parameters that come before the flags. */
#define DEFINE_OPEN(symbol, directory, waiting, ...)                       \
    int symbol(__VA_ARGS__, int flags, ...) {                              \
        va_list rest;                                                      \
        va_start(rest, flags);                                             \
        int fd = open_variadic(directory, name, flags, rest, waiting);     \
        va_end(rest);                                                      \
        return fd;                                                         \
    }

DEFINE_OPEN(open, AT_FDCWD, RESTARTABLE | CANCELLABLE, const char *name)
DEFINE_OPEN(openat, directory, RESTARTABLE | CANCELLABLE, int directory, const char *name)
DEFINE_OPEN(__open_nocancel, AT_FDCWD, RESTARTABLE, const char *name)
DEFINE_OPEN(__openat_nocancel, directory, RESTARTABLE, int directory, const char *name)
ALSO_NAMED(open, open64);
ALSO_NAMED(openat, openat64);
ALSO_NAMED(__open_nocancel, __open64_nocancel);
ALSO_NAMED(__openat_nocancel, __openat64_nocancel);

int creat(const char *name, mode_t mode) {
    return with_errno(open_at(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC, mode, RESTARTABLE | CANCELLABLE));
}
ALSO_NAMED(creat, creat64);

/* Of what the library keeps: `to` now refers to what `from` does; or, if that is -1, to nothing. */
static void copy_records(int from, int to) {
    copy_epoll(from, to);
    copy_event_file(from, to);
}

/* Makes `call`, which closes `fd`, and keeps the locks and the records in step. */
static int closing(int fd, enum host_call call, uint64_t first, uint64_t second) {
    struct stat file;
    defer_signals();
    bool was_locked = unlock_before_close(fd, &file);
    int outcome = host(call, first, second);
    if (was_locked) restore_locks_after_close(&file);
    if (outcome >= 0) copy_records(call == HOST_DUP2 ? (int)first : -1, fd);
    allow_signals();
    return outcome;
}

int close_descriptor(int fd) { return is_in_table(fd) ? closing(fd, HOST_CLOSE, fd, HOST_UNUSED) : -EBADF; }

int close(int fd) {
    exit_if_cancelled();
    return with_errno(close_descriptor(fd));
}

int __close_nocancel(int fd) { return with_errno(close_descriptor(fd)); }

/* glibc builds closefrom on this. */
int close_range(unsigned first, unsigned last, int flags) {
    if (first > last || (flags & ~CLOSE_RANGE_CLOEXEC)) return with_errno(-EINVAL);
    for (unsigned fd = first; fd <= last && fd < DESCRIPTOR_COUNT; fd++) {
        if (flags) {
            set_closes_on_exec(fd, true);
        } else if (is_open(fd)) {
            close_descriptor(fd);
        }
    }
    return 0;
}

int set_closes_on_exec(int fd, bool closes) {
    /* For F_SETFD the host takes the number of an epoll instance for one of its own descriptors. */
    if (!is_epoll(fd)) return host(HOST_FCNTL, fd, F_SETFD, closes, 0);
    return closes ? host(HOST_IOCTL, fd, FIOCLEX, 0) : 0;
}

int copy_descriptor_from(int fd, int lowest, bool closes_on_exec) {
    if (!is_open(fd)) return -EBADF;
    if (!is_below_limit(lowest)) return lowest == 0 ? -EMFILE : -EINVAL;
    int copy = host(HOST_FCNTL, fd, closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, lowest, 0);
    copy = accept_descriptor(copy == -EBADF ? -EMFILE : copy);
    if (copy >= 0) copy_records(fd, copy);
    return copy;
}

int copy_descriptor_to(int from, int to, int flags) {
    if (!is_open(from) || !is_below_limit(to)) return -EBADF;
    if (from == to) return to;
    int outcome = closing(to, HOST_DUP2, from, to);
    if (outcome >= 0 && (flags & O_CLOEXEC)) set_closes_on_exec(to, true);
    return outcome;
}

int dup(int fd) { return with_errno(copy_descriptor_from(fd, 0, false)); }

int dup2(int from, int to) { return with_errno(copy_descriptor_to(from, to, 0)); }

int dup3(int from, int to, int flags) { return with_errno(from == to || (flags & ~O_CLOEXEC) ? -EINVAL : copy_descriptor_to(from, to, flags)); }

static int make_pipe(int ends[2], int flags) {
    if (!has_free_descriptors(2)) return with_errno(-EMFILE);
    return with_errno(flags ? host(HOST_PIPE2, host_address(ends), flags) : host(HOST_PIPE, host_address(ends)));
}

int pipe(int ends[2]) { return make_pipe(ends, 0); }

int pipe2(int ends[2], int flags) { return make_pipe(ends, flags); }
