#include <errno.h>
#include <fcntl.h>
#include <sys/types.h>

/* The answer for descriptors that cannot be spliced. Programs such as grep fall back on reading and
   writing at this one alone, and take ENOSYS for an error. */
ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size, unsigned flags) {
    errno = EINVAL;
    return -1;
}
