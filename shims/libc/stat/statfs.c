/* The host writes the layout of struct statfs, whatever the width of off_t. */
#include "paths.h"

#include <fcntl.h>
#include <sys/statfs.h>

int file_system_at(const char *name, struct statfs *status) {
    struct path path;
    return find_path(&path, AT_FDCWD, name) ?: host(HOST_STATFS, host_address(path.name), host_address(status));
}

int statfs(const char *name, struct statfs *status) { return with_errno(file_system_at(name, status)); }
ALSO_NAMED(statfs, statfs64);
