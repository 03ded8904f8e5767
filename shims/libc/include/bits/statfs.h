/* One layout, the runtime's, for struct statfs and struct statfs64. It always leaves f_flags zero. */
#include <bits/types.h>

#define __LIND_CC_STATFS                          \
    __fsword_t f_type;                            \
    int : 32;                                     \
    __fsword_t f_bsize;                           \
    int : 32;                                     \
    __fsblkcnt64_t f_blocks, f_bfree, f_bavail;   \
    __fsfilcnt64_t f_files, f_ffree;              \
    __fsid_t f_fsid;                              \
    __fsword_t f_namelen;                         \
    int : 32;                                     \
    __fsword_t f_frsize;                          \
    int : 32;                                     \
    __fsword_t f_flags, f_spare[7];

struct statfs {
    __LIND_CC_STATFS
};

#ifdef __USE_LARGEFILE64
struct statfs64 {
    __LIND_CC_STATFS
};
#endif

#undef __LIND_CC_STATFS

#define _STATFS_F_NAMELEN
#define _STATFS_F_FRSIZE
#define _STATFS_F_FLAGS
