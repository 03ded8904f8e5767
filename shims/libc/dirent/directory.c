/* Directory streams. glibc's keep the kernel's 64-bit position in a long, so seekdir cannot work;
   here a position is a count of entries. */
#include "descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

struct __dirstream {
    /* First, where glibc's ftw looks for it. */
    int fd;
    library_lock lock;
    long position;
    int size, next;
    struct dirent narrow;
    _Alignas(struct dirent64) char entries[16 << 10];
};

static DIR *stream_of(int fd) {
    DIR *stream = malloc(sizeof *stream);
    if (!stream) return NULL;
    memset(stream, 0, offsetof(DIR, narrow));
    stream->fd = fd;
    return stream;
}

DIR *__opendirat(int directory, const char *name) {
    int fd = with_errno(open_at(directory, name, O_RDONLY | O_NONBLOCK | O_DIRECTORY | O_CLOEXEC, 0, RESTARTABLE));
    DIR *stream = fd < 0 ? NULL : stream_of(fd);
    if (fd >= 0 && !stream) close_descriptor(fd);
    return stream;
}

DIR *opendir(const char *name) { return __opendirat(AT_FDCWD, name); }

DIR *fdopendir(int fd) {
    struct stat status;
    int error = status_of(fd, &status);
    if (!error && !S_ISDIR(status.st_mode)) error = -ENOTDIR;
    if (!error && (host(HOST_FCNTL, fd, F_GETFL, 0, 0) & O_PATH)) error = -EBADF;
    if (with_errno(error) < 0) return NULL;
    set_closes_on_exec(fd, true);
    return stream_of(fd);
}

int closedir(DIR *stream) {
    if (!stream) return with_errno(-EINVAL);
    int fd = stream->fd;
    free(stream);
    return with_errno(close_descriptor(fd));
}

int dirfd(DIR *stream) { return stream->fd; }

static int read_entries(int fd, void *buffer, size_t size) {
    int count = host(HOST_GETDENTS, fd, host_address(buffer), MINIMUM(size, INT_MAX));
    if (count != -1) return count;
    /* The host does not say why it failed. */
    struct stat status;
    return status_of(fd, &status) ?: !S_ISDIR(status.st_mode) ? -ENOTDIR : status.st_nlink == 0 ? -ENOENT : -EINVAL;
}

ssize_t getdents64(int fd, void *buffer, size_t size) { return with_errno(read_entries(fd, buffer, size)); }

/* Leaves `*entry` null at the end. */
static int next_entry(DIR *stream, struct dirent64 **entry) {
    acquire(&stream->lock);
    int error = 0;
    if (stream->next == stream->size) {
        int size = read_entries(stream->fd, stream->entries, sizeof stream->entries);
        /* A directory that has been removed is just empty. */
        if (size < 0 && size != -ENOENT) error = size;
        stream->size = MAXIMUM(size, 0);
        stream->next = 0;
    }
    *entry = stream->next < stream->size ? (struct dirent64 *)(stream->entries + stream->next) : NULL;
    if (*entry) {
        stream->next += (*entry)->d_reclen;
        (*entry)->d_off = ++stream->position;
    }
    release(&stream->lock);
    return error;
}

static struct dirent *narrow(const struct dirent64 *entry, struct dirent *result) {
    result->d_ino = entry->d_ino;
    result->d_off = entry->d_off;
    result->d_type = entry->d_type;
    result->d_reclen = stpcpy(result->d_name, entry->d_name) + 1 - (char *)result;
    return result;
}

struct dirent64 *readdir64(DIR *stream) {
    struct dirent64 *entry;
    with_errno(next_entry(stream, &entry));
    return entry;
}

struct dirent *readdir(DIR *stream) {
    struct dirent64 *entry;
    with_errno(next_entry(stream, &entry));
    return entry ? narrow(entry, &stream->narrow) : NULL;
}

int readdir64_r(DIR *stream, struct dirent64 *buffer, struct dirent64 **result) {
    int error = next_entry(stream, result);
    if (*result) *result = memcpy(buffer, *result, offsetof(struct dirent64, d_name) + strlen((*result)->d_name) + 1);
    return -error;
}

int readdir_r(DIR *stream, struct dirent *buffer, struct dirent **result) {
    struct dirent64 *entry;
    int error = next_entry(stream, &entry);
    *result = entry ? narrow(entry, buffer) : NULL;
    return -error;
}

long telldir(DIR *stream) { return stream->position; }

static void move_to(DIR *stream, long position) {
    if (position == 0 || position < stream->position) {
        host(HOST_LSEEK, stream->fd, 0, SEEK_SET);
        stream->position = stream->size = stream->next = 0;
    }
    struct dirent64 *entry;
    while (stream->position < position && next_entry(stream, &entry) == 0 && entry) {}
}

void seekdir(DIR *stream, long position) { move_to(stream, position); }

void rewinddir(DIR *stream) { move_to(stream, 0); }
