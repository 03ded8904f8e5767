/* The host keeps the working folder as text, even once that names nothing. */
#include "paths.h"

#include <stdlib.h>
#include <unistd.h>

#include "host.h"

char *glibc_getcwd(char *buffer, size_t size) ORIGINAL(getcwd);

char *getcwd(char *buffer, size_t size) {
    char *path = glibc_getcwd(buffer, size);
    if (!path || host(HOST_ACCESS, host_address(path), F_OK) != -ENOENT) return path;
    if (!buffer) free(path);
    errno = ENOENT;
    return NULL;
}
