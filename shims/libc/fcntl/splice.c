/* The host has no such call, so the bytes go through a buffer. */
#include "descriptors.h"

#include <fcntl.h>

struct end {
    int fd;
    off64_t *offset;
    mode_t mode;
};

static int64_t position_of(struct end end) { return end.offset ? *end.offset : AT_POSITION; }

static int look_at(struct end *end, int wrong_access) {
    struct stat status;
    int flags = host(HOST_FCNTL, end->fd, F_GETFL, 0, 0);
    if (flags < 0 || (flags & O_ACCMODE) == wrong_access || status_of(end->fd, &status) != 0) return -EBADF;
    end->mode = status.st_mode;
    if (end->offset && S_ISFIFO(end->mode)) return -ESPIPE;
    bool appends = wrong_access == O_RDONLY && (flags & O_APPEND) && !S_ISFIFO(end->mode);
    return appends || (end->offset && *end->offset < 0) ? -EINVAL : flags;
}

static int wait_until_ready(int fd, short events, bool waits) {
    struct pollfd entry = {fd, events};
    int count = poll_descriptors(&entry, 1, waits ? NEVER : 0, NULL);
    return count == 0 ? -EAGAIN : MINIMUM(count, 0);
}

/* What has left a pipe cannot be put back, so it is written whatever that takes. */
static int write_all(struct end to, const char *bytes, int size) {
    for (int written = 0; written < size;) {
        int count = write_bytes(to.fd, bytes + written, size - written, position_of(to), UNINTERRUPTIBLE);
        if (count < 0 && count != -EAGAIN) return written ?: count;
        if (count < 0) {
            wait_until_ready(to.fd, POLLOUT, true);
            continue;
        }
        written += count;
        if (to.offset) *to.offset += count;
    }
    return size;
}

static int move_bytes(struct end from, struct end to, size_t size, bool waits) {
    int from_flags = look_at(&from, O_WRONLY), to_flags = look_at(&to, O_RDONLY);
    if (from_flags < 0 || to_flags < 0) return from_flags < 0 ? from_flags : to_flags;
    if (!S_ISFIFO(from.mode) && !S_ISFIFO(to.mode)) return -EINVAL;
    int error = wait_until_ready(from.fd, POLLIN, waits && !(from_flags & O_NONBLOCK))
                    ?: wait_until_ready(to.fd, POLLOUT, waits && !(to_flags & O_NONBLOCK));
    if (error) return error;

    char buffer[32 << 10];
    /* A pipe or socket that is ready has room for so much. */
    size_t most = S_ISFIFO(to.mode) || S_ISSOCK(to.mode) ? PIPE_BUF : sizeof buffer;
    int count = read_bytes(from.fd, buffer, MINIMUM(size, most), position_of(from), RESTARTABLE | CANCELLABLE);
    if (count <= 0) return count;
    if (from.offset) *from.offset += count;
    return write_all(to, buffer, count);
}

ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size, unsigned flags) {
    if (size == 0) return 0;
    return with_errno(move_bytes((struct end){from, from_offset}, (struct end){to, to_offset}, size, !(flags & SPLICE_F_NONBLOCK)));
}
