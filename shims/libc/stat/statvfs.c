#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "each_width.h"
#include "paths.h"

static int convert(int error, const struct statfs *status, struct statvfs *result) {
    if (error) return with_errno(error);
    /* The host makes up the number of free files, and the longest name. */
    uint64_t free_files = MINIMUM(status->f_ffree, status->f_files);
    *result = (struct statvfs){.f_bsize = status->f_bsize, .f_frsize = status->f_bsize, .f_blocks = status->f_blocks,
                               .f_bfree = status->f_bfree, .f_bavail = status->f_bavail, .f_files = status->f_files,
                               .f_ffree = free_files, .f_favail = free_files, .f_namemax = NAME_MAX, .f_type = status->f_type};
    return with_errno(result->f_blocks == status->f_blocks && result->f_files == status->f_files ? 0 : -EOVERFLOW);
}

int statvfs(const char *name, struct statvfs *result) {
    struct statfs status;
    return convert(file_system_at(name, &status), &status, result);
}

int fstatvfs(int fd, struct statvfs *result) {
    struct statfs status;
    return convert(host(HOST_FSTATFS, fd, host_address(&status)), &status, result);
}
