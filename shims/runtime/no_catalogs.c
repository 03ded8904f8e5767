/* Message catalogs for libc++ in a dynamic module. Every locale refers to these functions, and
   Lind's libc.so does not export them, so no catalog is ever found. */
#include <errno.h>
#include <nl_types.h>

nl_catd catopen(const char *name, int flags) {
    errno = ENOENT;
    return (nl_catd)-1;
}

char *catgets(nl_catd catalog, int set, int number, const char *fallback) { return (char *)fallback; }

int catclose(nl_catd catalog) {
    errno = EBADF;
    return -1;
}
