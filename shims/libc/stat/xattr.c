/* The host has only setxattr and listxattr. Programs expect that of a file system, but not of the
   system, so these say ENOTSUP rather than ENOSYS. */
#include "descriptors.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "paths.h"

static int refuse_path(const char *path, int flags) {
    struct stat status;
    return with_errno(status_at(AT_FDCWD, path, &status, flags) ?: -ENOTSUP);
}

static int refuse_descriptor(int fd) {
    struct stat status;
    return with_errno(status_of(fd, &status) ?: -ENOTSUP);
}

ssize_t getxattr(const char *path, const char *name, void *value, size_t size) { return refuse_path(path, 0); }
ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size) { return refuse_path(path, AT_SYMLINK_NOFOLLOW); }
ssize_t fgetxattr(int fd, const char *name, void *value, size_t size) { return refuse_descriptor(fd); }

int lsetxattr(const char *path, const char *name, const void *value, size_t size, int flags) { return refuse_path(path, AT_SYMLINK_NOFOLLOW); }
int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags) { return refuse_descriptor(fd); }

ssize_t llistxattr(const char *path, char *list, size_t size) { return refuse_path(path, AT_SYMLINK_NOFOLLOW); }
ssize_t flistxattr(int fd, char *list, size_t size) { return refuse_descriptor(fd); }

int removexattr(const char *path, const char *name) { return refuse_path(path, 0); }
int lremovexattr(const char *path, const char *name) { return refuse_path(path, AT_SYMLINK_NOFOLLOW); }
int fremovexattr(int fd, const char *name) { return refuse_descriptor(fd); }
