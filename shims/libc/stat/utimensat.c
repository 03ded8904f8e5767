#include <fcntl.h>
#include <utime.h>

#include "each_width.h"
#include "paths.h"

/* A null name stands for the descriptor. */
static int set_times(int directory, const char *name, const struct timespec times[2], int flags) {
    struct host_timespec converted[2];
    for (int index = 0; times && index < 2; index++) converted[index] = (struct host_timespec){times[index].tv_sec, times[index].tv_nsec};
    uint64_t wanted = times ? host_address(converted) : 0;
    if (!name) return with_errno(host(HOST_UTIMENSAT, directory, 0, wanted, 0));
    /* The host joins the name to the working directory, even if it is given another. */
    struct path path;
    return with_errno(find_absolute_path(&path, directory, name) ?: host(HOST_UTIMENSAT, AT_FDCWD, host_address(path.name), wanted, flags));
}

int utimensat(int directory, const char *name, const struct timespec times[2], int flags) {
    return name ? set_times(directory, name, times, flags) : with_errno(-EINVAL);
}

int futimens(int fd, const struct timespec times[2]) { return fd < 0 ? with_errno(-EBADF) : set_times(fd, NULL, times, 0); }

static int set_coarse_times(int directory, const char *name, const struct timeval times[2], int flags) {
    struct timespec converted[2];
    for (int index = 0; times && index < 2; index++) {
        if (times[index].tv_usec < 0 || times[index].tv_usec >= SECOND / MICROSECOND) return with_errno(-EINVAL);
        converted[index] = (struct timespec){times[index].tv_sec, times[index].tv_usec * MICROSECOND};
    }
    return set_times(directory, name, times ? converted : NULL, flags);
}

int utimes(const char *name, const struct timeval times[2]) { return set_coarse_times(AT_FDCWD, name, times, 0); }

int lutimes(const char *name, const struct timeval times[2]) { return set_coarse_times(AT_FDCWD, name, times, AT_SYMLINK_NOFOLLOW); }

int futimes(int fd, const struct timeval times[2]) { return set_coarse_times(fd, NULL, times, 0); }

int futimesat(int directory, const char *name, const struct timeval times[2]) { return set_coarse_times(directory, name, times, 0); }

int utime(const char *name, const struct utimbuf *times) {
    return set_times(AT_FDCWD, name, times ? (struct timespec[]){{times->actime}, {times->modtime}} : NULL, 0);
}
