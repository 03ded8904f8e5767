/* glibc's own refuses the flags that choose how to synchronise, which programs always pass. */
#include "paths.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

static struct statx_timestamp stamp_of(struct timespec time) { return (struct statx_timestamp){time.tv_sec, time.tv_nsec}; }

int statx(int directory, const char *name, int flags, unsigned wanted, struct statx *result) {
    struct stat status;
    int error = status_at(directory, name, &status, flags & ~(AT_STATX_SYNC_TYPE | AT_NO_AUTOMOUNT));
    if (error) return with_errno(error);
    status.st_dev = shown_device(status.st_dev);
    *result = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = status.st_blksize,
        .stx_nlink = status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = status.st_mode,
        .stx_ino = inode_of(&status),
        .stx_size = status.st_size,
        .stx_blocks = (uint32_t)status.st_blocks,
        .stx_atime = stamp_of(status.st_atim),
        .stx_ctime = stamp_of(status.st_ctim),
        .stx_mtime = stamp_of(status.st_mtim),
        .stx_rdev_major = gnu_dev_major(status.st_rdev),
        .stx_rdev_minor = gnu_dev_minor(status.st_rdev),
        .stx_dev_major = gnu_dev_major(status.st_dev),
        .stx_dev_minor = gnu_dev_minor(status.st_dev),
    };
    return 0;
}
