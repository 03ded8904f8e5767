/* The host has one umask for all processes, which can be neither read nor changed. It is the
   program's too, until that sets its own. */
#include "paths.h"

#include <fcntl.h>

#include "processes.h"

enum { PERMISSIONS = 0777, USUAL_UMASK = 022 };

static mode_t measure_host_umask(void) {
    const char *const places[] = {"/tmp", ".", "/"};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        int fd = host(HOST_OPEN, host_address(places[index]), O_TMPFILE | O_RDWR | O_CLOEXEC, PERMISSIONS);
        if (fd < 0) continue;
        struct stat status;
        host(HOST_FSTAT, fd, host_address(&status));
        host(HOST_CLOSE, fd);
        return ~status.st_mode & PERMISSIONS;
    }
    return USUAL_UMASK;
}

static mode_t host_umask(void) {
    if (shared->host_umask == 0) shared->host_umask = measure_host_umask() + 1;
    return (shared->host_umask - 1) & PERMISSIONS;
}

mode_t umask(mode_t mask) {
    mode_t earlier = inherited.has_umask ? (mode_t)inherited.umask : host_umask();
    inherited.umask = mask & PERMISSIONS;
    inherited.has_umask = true;
    return earlier;
}

mode_t apply_umask(mode_t mode) { return inherited.has_umask ? mode & ~inherited.umask : mode; }

bool needs_chmod(mode_t mode) { return inherited.has_umask && (mode & host_umask()); }

void correct_new_mode(const char *name, mode_t mode) {
    struct stat status;
    if (!needs_chmod(mode) || host(HOST_LSTAT, host_address(name), host_address(&status)) != 0) return;
    host(HOST_CHMOD, host_address(name), (status.st_mode & ALLPERMS) | (mode & PERMISSIONS));
}
