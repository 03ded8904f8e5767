#include <fcntl.h>

#include "paths.h"

int glibc_shared_object_path(void *result, const char *name, bool is_semaphore) ORIGINAL(__shm_get_name);

/* glibc keeps shared memory objects and named semaphores in a folder that lindfs lacks. */
int __shm_get_name(void *result, const char *name, bool is_semaphore) {
    if (host(HOST_MKDIR, host_address("/dev/shm"), 0777) == 0) host(HOST_CHMOD, host_address("/dev/shm"), 01777);
    return glibc_shared_object_path(result, name, is_semaphore);
}
