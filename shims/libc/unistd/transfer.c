/* Reading and writing. */
#include "descriptors.h"

#include <fcntl.h>

#include "events.h"
#include "processes.h"

/* The host returns the count as an int. Linux has the same bound. */
enum { LARGEST_TRANSFER = 0x7ffff000 };

int signal_broken_pipe(int outcome) {
    if (outcome == -EPIPE) signal_thread(current_thread(), SIGPIPE, SI_USER, 0);
    return outcome;
}

int read_bytes(int fd, void *buffer, size_t size, int64_t offset, enum wait_flags waiting) {
    size = MINIMUM(size, LARGEST_TRANSFER);
    if (offset != AT_POSITION) return blocking_host(waiting, -1, 0, HOST_PREAD, fd, host_address(buffer), size, offset);
    if (event_kind(fd)) return (event_kind(fd) == EVENT_COUNTER ? read_counter : read_signals)(fd, buffer, size);
    return blocking_host(waiting, size ? fd : -1, POLLIN, HOST_READ, fd, host_address(buffer), size);
}

/* How much of `size` RLIMIT_FSIZE allows. */
static int allowed_size(int fd, size_t size, int64_t offset) {
    uint64_t limit = current_limit(RLIMIT_FSIZE);
    struct stat status;
    size = MINIMUM(size, LARGEST_TRANSFER);
    if (limit > INT64_MAX || size == 0 || status_of(fd, &status) != 0 || !S_ISREG(status.st_mode)) return size;
    if (offset == AT_POSITION) offset = host(HOST_FCNTL, fd, F_GETFL, 0, 0) & O_APPEND ? status.st_size : seek(fd, 0, SEEK_CUR);
    return check_file_size(offset + 1) ?: MINIMUM(size, limit - offset);
}

int write_bytes(int fd, const void *buffer, size_t size, int64_t offset, enum wait_flags waiting) {
    if (event_kind(fd)) return event_kind(fd) == EVENT_COUNTER ? write_counter(fd, buffer, size) : -EINVAL;
    int allowed = allowed_size(fd, size, offset);
    if (allowed < 0) return allowed;
    if (offset != AT_POSITION) return blocking_host(waiting, -1, 0, HOST_PWRITE, fd, host_address(buffer), allowed, offset);

    struct thread *self = current_thread();
    for (int written = 0;; waiting &= ~CANCELLABLE) {
        struct progress progress = note_progress(self);
        int count = blocking_host(waiting, fd, POLLOUT, HOST_WRITE, fd, host_address(buffer) + written, allowed - written);
        if (count < 0) return written ?: signal_broken_pipe(count);
        written += count;
        if (written == allowed || !was_cut_short_for_nothing(self, progress)) return written;
    }
}

int translate_vectors(const struct iovec *vectors, size_t count, struct host_vector *translated) {
    uint64_t total = 0;
    for (size_t index = 0; index < count; index++) {
        translated[index] = (struct host_vector){host_address(vectors[index].iov_base), vectors[index].iov_len};
        total += vectors[index].iov_len;
    }
    return total > INT_MAX ? -EINVAL : total;
}

void cut_vectors(struct host_vector *vectors, size_t count, size_t skipped, size_t size) {
    for (size_t index = 0; index < count; index++) {
        size_t dropped = MINIMUM(skipped, vectors[index].size);
        skipped -= dropped;
        vectors[index].address += dropped;
        vectors[index].size = MINIMUM(vectors[index].size - dropped, size);
        size -= vectors[index].size;
    }
}

static int write_vectors(int fd, struct host_vector *vectors, int count, int size, int64_t offset) {
    int allowed = allowed_size(fd, size, offset);
    if (allowed < 0) return allowed;
    cut_vectors(vectors, count, 0, allowed);
    enum wait_flags waiting = RESTARTABLE | CANCELLABLE;
    if (offset != AT_POSITION) return blocking_host(waiting, -1, 0, HOST_PWRITEV, fd, host_address(vectors), count, offset);

    struct thread *self = current_thread();
    for (int written = 0;; waiting = RESTARTABLE) {
        struct progress progress = note_progress(self);
        int outcome = blocking_host(waiting, fd, POLLOUT, HOST_WRITEV, fd, host_address(vectors), count);
        if (outcome < 0) return written ?: signal_broken_pipe(outcome);
        written += outcome;
        if (written == allowed || !was_cut_short_for_nothing(self, progress)) return written;
        cut_vectors(vectors, count, outcome, allowed - written);
    }
}

int transfer_vectors(int fd, bool writes, const struct iovec *vectors, int count, int64_t offset) {
    if (count < 0 || count > IOV_MAX) return -EINVAL;
    if (event_kind(fd) && count > 0) {
        void *buffer = vectors->iov_base;
        return writes ? write_bytes(fd, buffer, vectors->iov_len, offset, RESTARTABLE)
                      : read_bytes(fd, buffer, vectors->iov_len, offset, RESTARTABLE);
    }
    struct host_vector translated[count + 1];
    int size = translate_vectors(vectors, count, translated);
    if (size < 0) return size;
    if (writes) return write_vectors(fd, translated, count, size, offset);
    const enum wait_flags waiting = RESTARTABLE | CANCELLABLE;
    if (offset != AT_POSITION) return blocking_host(waiting, -1, 0, HOST_PREADV, fd, host_address(translated), count, offset);
    return blocking_host(waiting, size ? fd : -1, POLLIN, HOST_READV, fd, host_address(translated), count);
}

ssize_t read(int fd, void *buffer, size_t size) { return with_errno(read_bytes(fd, buffer, size, AT_POSITION, RESTARTABLE | CANCELLABLE)); }

ssize_t __read_nocancel(int fd, void *buffer, size_t size) { return with_errno(read_bytes(fd, buffer, size, AT_POSITION, RESTARTABLE)); }

ssize_t write(int fd, const void *buffer, size_t size) {
    return with_errno(write_bytes(fd, buffer, size, AT_POSITION, RESTARTABLE | CANCELLABLE));
}

ssize_t __write_nocancel(int fd, const void *buffer, size_t size) { return with_errno(write_bytes(fd, buffer, size, AT_POSITION, RESTARTABLE)); }

ssize_t readv(int fd, const struct iovec *vectors, int count) { return with_errno(transfer_vectors(fd, false, vectors, count, AT_POSITION)); }

ssize_t writev(int fd, const struct iovec *vectors, int count) { return with_errno(transfer_vectors(fd, true, vectors, count, AT_POSITION)); }

int fsync(int fd) { return with_errno(blocking_host(CANCELLABLE, -1, 0, HOST_FSYNC, fd)); }

int fdatasync(int fd) { return with_errno(blocking_host(CANCELLABLE, -1, 0, HOST_FDATASYNC, fd)); }
