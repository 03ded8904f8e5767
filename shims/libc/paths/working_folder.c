/* The host keeps the working folder as text. It cannot have one that no path leads into, so an empty
   folder stands in for that, and it does not notice when one is deleted. */
#include "paths.h"

#include <stdlib.h>
#include <unistd.h>

#include "host.h"

/* lind-run makes the first, which nobody can write. */
#define FOR_DELETED "/run/lind-cc/nowhere"
#define FOR_CLOSED "/var/run/lind-cc-nowhere"

int enter_first_directory(const char *path) {
    int error = change_directory(path);
    if (error != -EACCES) return error ? change_directory(FOR_DELETED) : 0;
    uint64_t stand_in = host_address(FOR_CLOSED);
    return host(HOST_MKDIR, stand_in, 0) ?: host(HOST_CHMOD, stand_in, S_IRWXU) ?: change_directory(FOR_CLOSED) ?: host(HOST_CHMOD, stand_in, 0);
}

char *glibc_getcwd(char *buffer, size_t size) ORIGINAL(getcwd);

char *getcwd(char *buffer, size_t size) {
    char *path = glibc_getcwd(buffer, size);
    if (!path) return NULL;
    bool is_stand_in = strcmp(path, FOR_DELETED) == 0 || strcmp(path, FOR_CLOSED) == 0;
    if (!is_stand_in && host(HOST_ACCESS, host_address(path), F_OK) != -ENOENT) return path;
    if (!buffer) free(path);
    errno = ENOENT;
    return NULL;
}
