/* The functions that take a file offset. */
#include <fcntl.h>
#include <sys/sendfile.h>

#include "descriptors.h"
#include "each_width.h"

off_t lseek(int fd, off_t offset, int whence) { return with_errno(narrow_offset(seek(fd, offset, whence))); }

ssize_t pread(int fd, void *buffer, size_t size, off_t offset) {
    return with_errno(offset < 0 ? -EINVAL : read_bytes(fd, buffer, size, offset, RESTARTABLE | CANCELLABLE));
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset) {
    return with_errno(offset < 0 ? -EINVAL : write_bytes(fd, buffer, size, offset, RESTARTABLE | CANCELLABLE));
}

ssize_t preadv(int fd, const struct iovec *vectors, int count, off_t offset) {
    return with_errno(offset < 0 ? -EINVAL : transfer_vectors(fd, false, vectors, count, offset));
}

ssize_t pwritev(int fd, const struct iovec *vectors, int count, off_t offset) {
    return with_errno(offset < 0 ? -EINVAL : transfer_vectors(fd, true, vectors, count, offset));
}

ssize_t preadv2(int fd, const struct iovec *vectors, int count, off_t offset, int flags) {
    return with_errno(flags ? -EOPNOTSUPP : transfer_vectors(fd, false, vectors, count, offset));
}

ssize_t pwritev2(int fd, const struct iovec *vectors, int count, off_t offset, int flags) {
    return with_errno(flags ? -EOPNOTSUPP : transfer_vectors(fd, true, vectors, count, offset));
}

int ftruncate(int fd, off_t size) { return with_errno(resize_file(fd, size)); }

int truncate(const char *name, off_t size) {
    struct path path;
    return with_errno(find_path(&path, AT_FDCWD, name) ?: check_file_size(size) ?: host(HOST_TRUNCATE, host_address(path.name), size));
}

int posix_fallocate(int fd, off_t offset, off_t size) { return -allocate_file(fd, offset, size); }

int fallocate(int fd, int mode, off_t offset, off_t size) { return with_errno(mode ? -EOPNOTSUPP : allocate_file(fd, offset, size)); }

/* Advice may go unheeded. */
int posix_fadvise(int fd, off_t offset, off_t size, int advice) {
    struct stat status;
    if (status_of(fd, &status) != 0) return EBADF;
    if (S_ISFIFO(status.st_mode)) return ESPIPE;
    return size < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE ? EINVAL : 0;
}

ssize_t sendfile(int to, int from, off_t *offset, size_t size) {
    int64_t position = offset ? *offset : 0;
    int copied = copy_between_files(to, from, offset ? &position : NULL, size);
    if (offset) *offset = position;
    return with_errno(copied);
}
