/* The function stat64 serves struct stat64, and struct stat too with _FILE_OFFSET_BITS=64. So both
   get the layout that the runtime writes, which Lind's header gives only to a plain struct stat. */
#ifndef _BITS_STRUCT_STAT_H
#define _BITS_STRUCT_STAT_H 1

#include <bits/types/struct_timespec.h>

#ifdef __USE_TIME_BITS64
#define __LIND_CC_BLOCKS __blkcnt64_t
#else
#define __LIND_CC_BLOCKS __blkcnt_t
#endif

#define __LIND_CC_AFTER_INODE   \
    __mode_t st_mode;           \
    __nlink_t st_nlink;         \
    __uid_t st_uid;             \
    __gid_t st_gid;             \
    __dev_t st_rdev;            \
    __off64_t st_size;          \
    __blksize_t st_blksize;     \
    __LIND_CC_BLOCKS st_blocks; \
    struct timespec st_atim, st_mtim, st_ctim;

struct stat {
    __dev_t st_dev;
#ifdef __USE_FILE_OFFSET64
    __ino64_t st_ino;
#else
    __ino_t st_ino;
    __ino_t __st_ino_high;
#endif
    __LIND_CC_AFTER_INODE
};

#ifdef __USE_LARGEFILE64
struct stat64 {
    __dev_t st_dev;
    __ino64_t st_ino;
    __LIND_CC_AFTER_INODE
};
#endif

#undef __LIND_CC_AFTER_INODE
#undef __LIND_CC_BLOCKS

#define st_atime st_atim.tv_sec
#define st_mtime st_mtim.tv_sec
#define st_ctime st_ctim.tv_sec

#define _STATBUF_ST_BLKSIZE
#define _STATBUF_ST_RDEV
#define _STATBUF_ST_NSEC

#endif
