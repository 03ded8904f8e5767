#include "descriptors.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>

#include "record_locks.h"

static int lock_narrow(int fd, int command, struct flock *lock) {
    struct flock64 wide = {lock->l_type, lock->l_whence, lock->l_start, lock->l_len};
    int error = control_record_lock(fd, command, &wide);
    if (error || command != F_GETLK64) return error;
    if (wide.l_start != (off_t)wide.l_start || wide.l_len != (off_t)wide.l_len) return -EOVERFLOW;
    *lock = (struct flock){wide.l_type, wide.l_whence, wide.l_start, wide.l_len, wide.l_pid};
    return 0;
}

/* The host passes any other command to the kernel, with a pointer cut to a meaningless int. */
static int control(int fd, int command, intptr_t argument) {
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC: return copy_descriptor_from(fd, argument, command == F_DUPFD_CLOEXEC);
    case F_SETFD: return set_closes_on_exec(fd, argument & FD_CLOEXEC);
    case F_GETFD: return host(HOST_FCNTL, fd, command, 0, 0);
    case F_GETLK: return lock_narrow(fd, F_GETLK64, (struct flock *)argument);
    case F_SETLK: return lock_narrow(fd, F_SETLK64, (struct flock *)argument);
    case F_SETLKW: return lock_narrow(fd, F_SETLKW64, (struct flock *)argument);
    case F_GETLK64:
    case F_SETLK64:
    case F_SETLKW64: return control_record_lock(fd, command, (struct flock64 *)argument);
    case F_GETFL:
    case F_SETFL:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
        if (is_epoll(fd)) return command == F_GETFL ? O_RDWR : command == F_SETFL ? 0 : -EBADF;
        return host(HOST_FCNTL, fd, command, argument, 0);
    /* No descriptor ever raises SIGIO or SIGURG. Servers set an owner just in case, and give up if they cannot. */
    case F_GETOWN:
    case F_SETOWN: return MINIMUM(host(HOST_FCNTL, fd, F_GETFD, 0, 0), 0);
    default: return host(HOST_FCNTL, fd, F_GETFD, 0, 0) < 0 ? -EBADF : -EINVAL;
    }
}

int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    bool takes_nothing = command == F_GETFD || command == F_GETFL || command == F_GETOWN || command == F_GETPIPE_SZ;
    intptr_t argument = takes_nothing ? 0 : va_arg(rest, intptr_t);
    va_end(rest);
    return with_errno(control(fd, command, argument));
}
ALSO_NAMED(fcntl, fcntl64);
ALSO_NAMED(fcntl, __fcntl64_nocancel);

int flock(int fd, int operation) { return with_errno(blocking_host(RESTARTABLE, -1, 0, HOST_FLOCK, fd, operation)); }
