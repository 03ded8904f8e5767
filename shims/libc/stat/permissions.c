#include "paths.h"

#include <fcntl.h>

static int check_access(int directory, const char *name, int mode, int flags) {
    struct stat status;
    if (descriptor_named(name) >= 0) return with_errno(status_at(directory, name, &status, 0));
    struct path path;
    int error = find_path_or_descriptor(&path, directory, name, flags);
    if (error) return with_errno(error);
    if (path.directory == AT_FDCWD && flags == 0) return with_errno(host(HOST_ACCESS, host_address(path.name), mode));
    return with_errno(host(HOST_FACCESSAT, path.directory, host_address(path.name), mode, flags));
}

int faccessat(int directory, const char *name, int mode, int flags) { return check_access(directory, name, mode, flags); }

int access(const char *name, int mode) { return check_access(AT_FDCWD, name, mode, 0); }

static int change_mode(int directory, const char *name, mode_t mode, int flags) {
    if (flags & ~AT_SYMLINK_NOFOLLOW) return with_errno(-EINVAL);
    struct path path;
    int error = find_path(&path, directory, name);
    if (error) return with_errno(error);
    /* The host's libc would need /proc for this flag. */
    struct stat status;
    if (flags && status_at(directory, name, &status, flags) == 0 && S_ISLNK(status.st_mode)) return with_errno(-EOPNOTSUPP);
    if (path.directory == AT_FDCWD) return with_errno(host(HOST_CHMOD, host_address(path.name), mode));
    return with_errno(host(HOST_FCHMODAT, path.directory, host_address(path.name), mode, 0));
}

int fchmodat(int directory, const char *name, mode_t mode, int flags) { return change_mode(directory, name, mode, flags); }

int chmod(const char *name, mode_t mode) { return change_mode(AT_FDCWD, name, mode, 0); }

static int change_owner(int directory, const char *name, uid_t user, gid_t group, int flags) {
    struct path path;
    return with_errno(find_path_or_descriptor(&path, directory, name, flags)
                          ?: host(HOST_FCHOWNAT, path.directory, host_address(path.name), user, group, flags));
}

int fchownat(int directory, const char *name, uid_t user, gid_t group, int flags) { return change_owner(directory, name, user, group, flags); }

int chown(const char *name, uid_t user, gid_t group) { return change_owner(AT_FDCWD, name, user, group, 0); }

int lchown(const char *name, uid_t user, gid_t group) { return change_owner(AT_FDCWD, name, user, group, AT_SYMLINK_NOFOLLOW); }

int fchown(int fd, uid_t user, gid_t group) { return fd < 0 ? with_errno(-EBADF) : change_owner(fd, "", user, group, AT_EMPTY_PATH); }
