/* Lind aborts in syscall(), which CPython calls but can do without. */
#include <errno.h>

long syscall(long number, ...) {
    errno = ENOSYS;
    return -1;
}
