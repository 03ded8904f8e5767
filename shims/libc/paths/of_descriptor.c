/* Finds the path of an open file. There is no /proc to ask. */
#include "paths.h"

#include <dirent.h>
#include <fcntl.h>

#include "descriptors.h"

/* Programs make many calls in one directory, or in those just below it. */
static library_lock recent_lock;
static char recent_directory[PATH_MAX];

static bool leads_to(const char *path, const struct stat *file) {
    struct stat status;
    return *path && host(HOST_STAT, host_address(path), host_address(&status)) == 0 && is_same_file(&status, file);
}

/* Puts "/NAME" before `*start`, where NAME is that of `child` in `parent`. */
static int prepend_name(int parent, const struct stat *child, bool is_mount_point, char **start, const char *limit) {
    _Alignas(struct dirent64) char entries[2048];
    for (int size; (size = host(HOST_GETDENTS, parent, host_address(entries), sizeof entries)) > 0;) {
        for (struct dirent64 *entry = (void *)entries; (char *)entry < entries + size; entry = (void *)entry + entry->d_reclen) {
            struct stat status;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
            if (!is_mount_point && entry->d_ino != inode_of(child)) continue;
            if (status_at(parent, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !is_same_file(&status, child)) continue;
            size_t length = strlen(entry->d_name);
            if ((size_t)(*start - limit) <= length) return -ENAMETOOLONG;
            *start = memcpy(*start - length, entry->d_name, length);
            *--*start = '/';
            return 0;
        }
    }
    return -ENOENT;
}

/* An entry shows the inode that a mount covers, so failing that every entry is looked at. */
static int find_in_parent(int parent, const struct stat *child, char **start, const char *limit) {
    if (prepend_name(parent, child, false, start, limit) == 0) return 0;
    host(HOST_LSEEK, parent, 0, SEEK_SET);
    return prepend_name(parent, child, true, start, limit);
}

/* Climbs until it reaches a directory whose path is known. */
static int climb(int fd, char *result) {
    char working[PATH_MAX] = "", *start = result + PATH_MAX - 1;
    host(HOST_GETCWD, host_address(working), sizeof working);
    const char *known_paths[] = {recent_directory, working, "/"}, *known = NULL;
    *start = 0;

    int current = fd, error = 0;
    while (!error) {
        struct stat status;
        error = status_of(current, &status);
        for (size_t index = 0; !error && !known && index < COUNT_OF(known_paths); index++) {
            if (leads_to(known_paths[index], &status)) known = known_paths[index];
        }
        if (error || known) break;
        int parent = host(HOST_OPENAT, current, host_address(".."), O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
        if (current != fd) host(HOST_CLOSE, current);
        current = parent;
        error = parent < 0 ? parent : find_in_parent(parent, &status, &start, result);
    }
    if (current != fd && current >= 0) host(HOST_CLOSE, current);
    if (error) return error;

    size_t length = *start && strcmp(known, "/") == 0 ? 0 : strlen(known);
    if (length > (size_t)(start - result)) return -ENAMETOOLONG;
    memmove(result + length, start, strlen(start) + 1);
    memcpy(result, known, length);
    return 0;
}

int path_of_directory(int fd, char *result) {
    struct stat status;
    int error = status_of(fd, &status);
    if (error || !S_ISDIR(status.st_mode)) return error ?: -ENOTDIR;
    acquire(&recent_lock);
    error = climb(fd, result);
    if (!error) strcpy(recent_directory, result);
    release(&recent_lock);
    return error;
}

/* A file has no way up, so only the latest ones that were opened for reading by name can be found. */
static struct {
    int fd;
    char name[256];
} opened[8];
static _Atomic unsigned opened_count;

void note_opened_path(int fd, const struct path *path) {
    if (path->directory != AT_FDCWD) return;
    unsigned slot = opened_count++ % COUNT_OF(opened);
    opened[slot].fd = fd;
    strlcpy(opened[slot].name, path->name, sizeof opened[slot].name);
}

int find_opened_path(struct path *path, int fd) {
    struct stat status;
    int error = status_of(fd, &status);
    if (error) return error;
    for (size_t slot = 0; slot < COUNT_OF(opened); slot++) {
        char name[sizeof opened[slot].name];
        strlcpy(name, opened[slot].name, sizeof name);
        if (opened[slot].fd == fd && find_absolute_path(path, AT_FDCWD, name) == 0 && leads_to(path->name, &status)) return 0;
    }
    return -ENOENT;
}
