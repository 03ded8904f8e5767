/* glibc would load modules of its own for character sets, name services and backtraces, through a
   ld.so that Lind lacks. Each of its callers can do without. */
#include <stddef.h>

void *__libc_dlopen_mode(const char *name, int mode) { return NULL; }
