/* Making, changing and removing names. */
#include "paths.h"

#include <fcntl.h>
#include <stdio.h>

/* A name that ends in "." or "..", which resolving it would hide. */
static int final_dots(const char *name) {
    if (!name) return 0;
    size_t end = strlen(name);
    while (end > 0 && name[end - 1] == '/') end--;
    size_t start = end;
    while (start > 0 && name[start - 1] == '.') start--;
    return end - start <= 2 && (start == 0 || name[start - 1] == '/') ? end - start : 0;
}

static int make_node(int directory, const char *name, enum host_call call, mode_t mode, dev_t device) {
    struct path path;
    mode = apply_umask(mode);
    int error = find_absolute_path(&path, directory, name);
    if (!error) error = call == HOST_MKDIR ? host(call, host_address(path.name), mode) : host(call, host_address(path.name), mode, device);
    if (!error) correct_new_mode(path.name, mode);
    return with_errno(error);
}

int mkdirat(int directory, const char *name, mode_t mode) { return make_node(directory, name, HOST_MKDIR, mode, 0); }

int mkdir(const char *name, mode_t mode) { return make_node(AT_FDCWD, name, HOST_MKDIR, mode, 0); }

/* glibc builds mknod, mkfifo and mkfifoat on this. */
int mknodat(int directory, const char *name, mode_t mode, dev_t device) { return make_node(directory, name, HOST_MKNOD, mode, device); }

static int remove_name(int directory, const char *name, int flags) {
    if (flags & ~AT_REMOVEDIR) return with_errno(-EINVAL);
    struct path path;
    int error = find_path(&path, directory, name);
    if (error) return with_errno(error);
    if (flags && final_dots(name)) return with_errno(final_dots(name) == 1 ? -EINVAL : -ENOTEMPTY);
    if (path.directory == AT_FDCWD) return with_errno(host(flags ? HOST_RMDIR : HOST_UNLINK, host_address(path.name)));
    return with_errno(host(HOST_UNLINKAT, path.directory, host_address(path.name), flags));
}

int unlinkat(int directory, const char *name, int flags) { return remove_name(directory, name, flags); }

int unlink(const char *name) { return remove_name(AT_FDCWD, name, 0); }

int rmdir(const char *name) { return remove_name(AT_FDCWD, name, AT_REMOVEDIR); }

static int move_name(int from_directory, const char *from_name, int to_directory, const char *to_name, unsigned flags) {
    struct path from, to;
    bool has_dots = final_dots(from_name) || final_dots(to_name);
    /* Only the second finds what is wrong with the folder before the dots. */
    int (*find)(struct path *, int, const char *) = has_dots ? find_absolute_path : find_path;
    int error = find(&from, from_directory, from_name) ?: find(&to, to_directory, to_name);
    if (error || has_dots) return with_errno(error ?: -EBUSY);
    uint64_t source = host_address(from.name), target = host_address(to.name);
    if (flags) return with_errno(host(HOST_RENAMEAT2, from.directory, source, to.directory, target, flags));
    if (from.directory == AT_FDCWD && to.directory == AT_FDCWD) return with_errno(host(HOST_RENAME, source, target));
    return with_errno(host(HOST_RENAMEAT, from.directory, source, to.directory, target));
}

int renameat2(int from_directory, const char *from, int to_directory, const char *to, unsigned flags) {
    return move_name(from_directory, from, to_directory, to, flags);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to) {
    return move_name(from_directory, from, to_directory, to, 0);
}

int rename(const char *from, const char *to) { return move_name(AT_FDCWD, from, AT_FDCWD, to, 0); }

/* Replaces a path that is a link by what it points to, until it is none. */
static int follow_links(struct path *path) {
    for (int links = 0; links < 40; links++) {
        char joined[2 * PATH_MAX];
        char *target = mempcpy(joined, path->name, strrchr(path->name, '/') + 1 - path->name);
        int length = host(HOST_READLINK, host_address(path->name), host_address(target), PATH_MAX - 1);
        if (length < 0) return length == -EINVAL ? 0 : length;
        target[length] = 0;
        int error = find_absolute_path(path, AT_FDCWD, *target == '/' ? target : joined);
        if (error) return error;
    }
    return -ELOOP;
}

static int add_name(int from_directory, const char *from_name, int to_directory, const char *to_name, int flags) {
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return with_errno(-EINVAL);
    struct path from, to;
    int error = find_absolute_path(&from, from_directory, from_name);
    if (!error && (flags & AT_SYMLINK_FOLLOW)) error = follow_links(&from);
    return with_errno(error ?: find_absolute_path(&to, to_directory, to_name) ?: host(HOST_LINK, host_address(from.name), host_address(to.name)));
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags) {
    return add_name(from_directory, from, to_directory, to, flags);
}

int link(const char *from, const char *to) { return add_name(AT_FDCWD, from, AT_FDCWD, to, 0); }

static int make_link(const char *target, int directory, const char *name) {
    struct path path;
    int error = !target ? -EFAULT : !is_utf8(target) ? -EILSEQ : find_path(&path, directory, name);
    if (error) return with_errno(error);
    if (path.directory == AT_FDCWD) return with_errno(host(HOST_SYMLINK, host_address(target), host_address(path.name)));
    return with_errno(host(HOST_SYMLINKAT, host_address(target), path.directory, host_address(path.name)));
}

int symlinkat(const char *target, int directory, const char *name) { return make_link(target, directory, name); }

int symlink(const char *target, const char *name) { return make_link(target, AT_FDCWD, name); }

static ssize_t read_link(int directory, const char *name, char *buffer, size_t size) {
    struct path path;
    int error = find_path(&path, directory, name);
    if (error) return with_errno(error);
    if (path.directory == AT_FDCWD) return with_errno(host(HOST_READLINK, host_address(path.name), host_address(buffer), size));
    return with_errno(host(HOST_READLINKAT, path.directory, host_address(path.name), host_address(buffer), size));
}

ssize_t readlinkat(int directory, const char *name, char *buffer, size_t size) { return read_link(directory, name, buffer, size); }

ssize_t readlink(const char *name, char *buffer, size_t size) { return read_link(AT_FDCWD, name, buffer, size); }
