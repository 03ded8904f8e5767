/* A file without a name, among those of shm_open. It takes no seals. */
#include "descriptors.h"

#include <fcntl.h>
#include <sys/mman.h>

int memfd_create(const char *name, unsigned flags) {
    if (!name) return with_errno(-EFAULT);
    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING)) return with_errno(-EINVAL);
    int open_flags = O_TMPFILE | O_RDWR | (flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
    return with_errno(open_at(AT_FDCWD, "/dev/shm", open_flags, S_IRWXU, UNINTERRUPTIBLE));
}
