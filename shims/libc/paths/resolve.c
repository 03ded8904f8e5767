/* Resolves the parts of a path that the host would get wrong. */
#include "paths.h"

#include <fcntl.h>

enum { MOST_LINKS = 40 };

static int check_name(const char *name) {
    if (!name) return -EFAULT;
    if (!*name) return -ENOENT;
    if (strnlen(name, PATH_MAX) == PATH_MAX) return -ENAMETOOLONG;
    return is_utf8(name) ? 0 : -EILSEQ;
}

static bool is_dots(const char *part, size_t length, size_t dots) { return length == dots && memcmp(part, "..", dots) == 0; }

/* The length of the start of `name` that ends with its last ".." or final "." after a real name.
   Those before any name are safe, since the working directory has no links in it. */
static size_t misread_length(const char *name) {
    size_t misread = 0;
    bool follows_name = false;
    for (const char *part = name + strspn(name, "/"); *part;) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + strspn(part + length, "/");
        bool is_current = is_dots(part, length, 1), is_parent = is_dots(part, length, 2);
        if (follows_name && (is_parent || (is_current && !*next))) misread = part + length - name;
        follows_name |= !is_current && !is_parent;
        part = next;
    }
    return misread;
}

static int append(char *path, const char *name, size_t length) {
    size_t end = strlen(path);
    if (end + 1 + length >= PATH_MAX) return -ENAMETOOLONG;
    if (path[end - 1] != '/') path[end++] = '/';
    *(char *)mempcpy(path + end, name, length) = 0;
    return 0;
}

static void remove_last_part(char *path) {
    char *slash = strrchr(path, '/');
    slash[slash == path] = 0;
}

/* Moves `directory`, an absolute path without links, along `name`, which must lead to a directory. */
static int walk(char *directory, const char *name, size_t name_length, int *links_left) {
    if (*name == '/') strcpy(directory, "/");
    for (const char *part = name, *end = name + name_length; part < end; part++) {
        size_t length = MINIMUM(strcspn(part, "/"), (size_t)(end - part));
        if (is_dots(part, length, 2)) {
            remove_last_part(directory);
        } else if (length > 0 && !is_dots(part, length, 1)) {
            struct stat status;
            int error = append(directory, part, length) ?: host(HOST_LSTAT, host_address(directory), host_address(&status));
            if (error) return error;
            if (S_ISLNK(status.st_mode)) {
                if (--*links_left < 0) return -ELOOP;
                char target[PATH_MAX];
                int target_length = host(HOST_READLINK, host_address(directory), host_address(target), sizeof target - 1);
                if (target_length < 0) return target_length;
                target[target_length] = 0;
                remove_last_part(directory);
                error = check_name(target) ?: walk(directory, target, target_length, links_left);
                if (error) return error;
            } else if (!S_ISDIR(status.st_mode)) {
                return -ENOTDIR;
            }
        }
        part += length;
    }
    return 0;
}

/* Makes the path absolute, with the first `length` bytes of its name resolved. */
static int resolve_start(struct path *path, size_t length) {
    const char *name = path->name, *rest = name + length + strspn(name + length, "/");
    int error = 0, links_left = MOST_LINKS;
    if (*name == '/') {
        strcpy(path->buffer, "/");
    } else if (path->directory == AT_FDCWD) {
        error = MINIMUM(host(HOST_GETCWD, host_address(path->buffer), PATH_MAX), 0);
    } else {
        error = path_of_directory(path->directory, path->buffer);
    }
    path->directory = AT_FDCWD;
    path->name = path->buffer;
    return error ?: walk(path->buffer, name, length, &links_left) ?: *rest ? append(path->buffer, rest, strlen(rest)) : 0;
}

static int start_path(struct path *path, int directory, const char *name) {
    int error = check_name(name);
    path->directory = !error && *name == '/' ? AT_FDCWD : directory;
    path->name = name;
    return error;
}

int find_path(struct path *path, int directory, const char *name) {
    int error = start_path(path, directory, name);
    /* With a real directory, the host leaves the name to the kernel. */
    if (error || path->directory != AT_FDCWD) return error;
    size_t misread = misread_length(name);
    return misread > 0 ? resolve_start(path, misread) : 0;
}

int find_path_or_descriptor(struct path *path, int directory, const char *name, int flags) {
    if (!(flags & AT_EMPTY_PATH) || !name || *name) return find_path(path, directory, name);
    path->directory = directory;
    path->name = directory == AT_FDCWD ? "." : "";
    return 0;
}

int find_absolute_path(struct path *path, int directory, const char *name) {
    return start_path(path, directory, name) ?: resolve_start(path, misread_length(name));
}

int change_directory(const char *name) {
    struct path path;
    return start_path(&path, AT_FDCWD, name) ?: resolve_start(&path, strlen(name)) ?: host(HOST_CHDIR, host_address(path.name));
}

int chdir(const char *name) { return with_errno(change_directory(name)); }

int fchdir(int fd) {
    struct stat wanted, reached;
    /* The host changes the directory that all processes share, and then asks where that is. */
    for (int attempts = 0; attempts < 100; attempts++) {
        int error = host(HOST_FCHDIR, fd) ?: host(HOST_FSTAT, fd, host_address(&wanted));
        if (error) return with_errno(error);
        if (status_at(AT_FDCWD, ".", &reached, 0) == 0 && is_same_file(&wanted, &reached)) return 0;
    }
    return with_errno(-ENOENT);
}
