/* Changing the size of a file, and copying into one. */
#include "descriptors.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include "processes.h"

int check_file_size(int64_t size) {
    if (size < 0 || (uint64_t)size <= current_limit(RLIMIT_FSIZE)) return 0;
    signal_thread(current_thread(), SIGXFSZ, SI_USER, 0);
    return -EFBIG;
}

int resize_file(int fd, int64_t size) { return check_file_size(size) ?: host(HOST_FTRUNCATE, fd, size); }

/* The host cannot reserve blocks, so each gets a byte written. A block with data is left alone. */
int allocate_file(int fd, int64_t offset, int64_t size) {
    struct stat status;
    int64_t end;
    int error = status_of(fd, &status);
    if (error) return error;
    if (offset < 0 || size <= 0) return -EINVAL;
    int flags = host(HOST_FCNTL, fd, F_GETFL, 0, 0);
    if ((flags & O_ACCMODE) == O_RDONLY) return -EBADF;
    if (!S_ISREG(status.st_mode)) return S_ISFIFO(status.st_mode) ? -ESPIPE : -ENODEV;
    if (__builtin_add_overflow(offset, size, &end)) return -EFBIG;
    /* Every write would go to the end. */
    if (flags & O_APPEND) return end > status.st_size ? resize_file(fd, end) : 0;

    for (int64_t position = offset + (size - 1) % PAGE; position < end; position += PAGE) {
        char byte = 0;
        if (position < status.st_size && (read_bytes(fd, &byte, 1, position, UNINTERRUPTIBLE) != 1 || byte != 0)) continue;
        int written = write_bytes(fd, &byte, 1, position, UNINTERRUPTIBLE);
        if (written < 0) return written;
    }
    return 0;
}

/* What sendfile does. It reads at an offset, so that what is not written is not consumed either. */
int copy_between_files(int to, int from, int64_t *offset, size_t size) {
    int64_t position = offset ? *offset : seek(from, 0, SEEK_CUR);
    if (position < 0) return offset || position == -ESPIPE ? -EINVAL : position;
    char buffer[32 << 10];
    int copied = 0, outcome;
    size = MINIMUM(size, INT_MAX);
    do {
        int count = read_bytes(from, buffer, MINIMUM(size - copied, sizeof buffer), position + copied, UNINTERRUPTIBLE);
        outcome = count > 0 ? write_bytes(to, buffer, count, AT_POSITION, RESTARTABLE) : count;
        if (outcome <= 0) break;
        copied += outcome;
        if (outcome < count) break;
    } while ((size_t)copied < size);

    if (offset) {
        *offset = position + copied;
    } else {
        seek(from, position + copied, SEEK_SET);
    }
    return copied ?: outcome;
}
