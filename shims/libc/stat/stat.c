/* The host writes the layout that struct stat and struct stat64 have in our headers. */
#include "paths.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "descriptors.h"
#include "processes.h"

int status_of(int fd, struct stat *status) { return host(HOST_FSTAT, fd, host_address(status)); }

int status_at(int directory, const char *name, struct stat *status, int flags) {
    int named = descriptor_named(name);
    if (named >= 0) return status_of(named, status) == 0 ? 0 : -ENOENT;
    struct path path;
    int error = find_path_or_descriptor(&path, directory, name, flags);
    if (error) return error;
    if (path.directory == AT_FDCWD && (flags & ~AT_SYMLINK_NOFOLLOW) == 0) {
        return host(flags ? HOST_LSTAT : HOST_STAT, host_address(path.name), host_address(status));
    }
    return host(HOST_FSTATAT, path.directory, host_address(path.name), host_address(status), flags);
}

dev_t shown_device(dev_t device) {
    /* The kernel hands out the numbers of such file systems from the lowest up, and this is the last. */
    enum { ROOT_MINOR = (1 << 20) - 1 };
    static dev_t root_device;
    if (!shared->has_runner) return device;
    struct stat root;
    if (!root_device && status_at(AT_FDCWD, "/", &root, 0) == 0) root_device = root.st_dev;
    return device == root_device ? makedev(0, ROOT_MINOR) : device;
}

/* What glibc was compiled with as struct stat64: it looks for the whole inode number at the end. */
struct glibc_stat64 {
    struct stat start;
    uint64_t unused, inode;
};

/* glibc's struct for 64-bit time, which programs with _TIME_BITS=64 share. */
struct time64_stat {
    char start[offsetof(struct stat, st_blocks)];
    int64_t blocks;
    struct timespec times[3];
};

static void keep_layout(const struct stat *status, void *result) { *(struct stat *)result = *status; }

static void to_glibc_stat64(const struct stat *status, void *result) {
    *(struct glibc_stat64 *)result = (struct glibc_stat64){*status, 0, inode_of(status)};
}

static void to_time64(const struct stat *status, void *result) {
    struct time64_stat *wide = result;
    memcpy(wide->start, status, sizeof wide->start);
    wide->blocks = (uint32_t)status->st_blocks;
    memcpy(wide->times, &status->st_atim, sizeof wide->times);
}

/* In place of a name. */
#define OF_DESCRIPTOR ((const char *)-1)

static int give_status(int directory, const char *name, int flags, void (*convert)(const struct stat *, void *), void *result) {
    struct stat status;
    int error = name == OF_DESCRIPTOR ? status_of(directory, &status) : status_at(directory, name, &status, flags);
    if (error) return with_errno(error);
    status.st_dev = shown_device(status.st_dev);
    convert(&status, result);
    return 0;
}

#define STAT_FAMILY(prefix, suffix, convert)                                                                        \
    int prefix##stat##suffix##_(const char *name, void *result) __asm__(#prefix "stat" #suffix);                    \
    int prefix##stat##suffix##_(const char *name, void *result) { return give_status(AT_FDCWD, name, 0, convert, result); } \
    int prefix##lstat##suffix##_(const char *name, void *result) __asm__(#prefix "lstat" #suffix);                  \
    int prefix##lstat##suffix##_(const char *name, void *result) {                                                  \
        return give_status(AT_FDCWD, name, AT_SYMLINK_NOFOLLOW, convert, result);                                   \
    }                                                                                                               \
    int prefix##fstat##suffix##_(int fd, void *result) __asm__(#prefix "fstat" #suffix);                            \
    int prefix##fstat##suffix##_(int fd, void *result) { return give_status(fd, OF_DESCRIPTOR, 0, convert, result); } \
    int prefix##fstatat##suffix##_(int, const char *, void *, int) __asm__(#prefix "fstatat" #suffix);              \
    int prefix##fstatat##suffix##_(int directory, const char *name, void *result, int flags) {                      \
        return give_status(directory, name, flags, convert, result);                                                \
    }

STAT_FAMILY(, , keep_layout)
STAT_FAMILY(, 64, keep_layout)
STAT_FAMILY(__, 64, to_glibc_stat64)
STAT_FAMILY(__, 64_time64, to_time64)
