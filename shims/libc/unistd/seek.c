#include "descriptors.h"

#if HOST_HAS_WIDE_RESULTS
int64_t seek(int fd, int64_t offset, int whence) { return call_host(WITH_SIX_ARGUMENTS(HOST_LSEEK, fd, offset, whence)); }
#else
/* This host's lseek returns only the low 32 bits of the position, in which an error can look like one. */
#define STEP ((int64_t)1 << 32)

/* Seeking before the start fails with EINVAL, and leaves the position as it is. */
static bool moves_by(int fd, int64_t distance, int low_bits) {
    return host(HOST_LSEEK, fd, distance, SEEK_CUR) == low_bits + (int)distance;
}

static int64_t current_position(int fd) {
    int low_bits = host(HOST_LSEEK, fd, 0, SEEK_CUR);
    struct stat status;
    if (is_host_error(low_bits)) {
        int error = status_of(fd, &status);
        if (error || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))) return error ?: low_bits;
    }
    /* The probes move one byte further if the position itself would read as their failure. */
    int64_t position = (uint32_t)low_bits;
    int extra = low_bits == -EINVAL;
    if (!moves_by(fd, -STEP - extra, low_bits)) return position;
    low_bits -= extra;
    position += STEP;
    /* A device that stays at zero would take every probe. */
    if (status_of(fd, &status) != 0 || S_ISCHR(status.st_mode)) return 0;
    for (int64_t step = STEP << 30; step >= STEP; step /= 2) {
        if (moves_by(fd, -step, low_bits)) position += step;
    }
    host(HOST_LSEEK, fd, position, SEEK_SET);
    return position;
}

int64_t seek(int fd, int64_t offset, int whence) {
    if (whence == SEEK_CUR && offset == 0) return current_position(fd);
    int low_bits = host(HOST_LSEEK, fd, offset, whence);
    if (whence == SEEK_SET && offset >= 0 && low_bits == (int)offset && !is_host_error(low_bits)) return offset;
    if (!is_host_error(low_bits)) return current_position(fd);
    /* It was a position if that is where we are now. */
    int64_t position = current_position(fd);
    return position >= 0 && (int)position == low_bits ? position : low_bits;
}
#endif
