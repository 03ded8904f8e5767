#include "sockets.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/un.h>

int address_to_host(const struct sockaddr *address, socklen_t size, struct sockaddr_storage *result) {
    if (!address) return -EFAULT;
    if (size < sizeof address->sa_family || size > sizeof *result) return -EINVAL;
    memcpy(memset(result, 0, sizeof *result), address, size);
    struct sockaddr_un *local = (struct sockaddr_un *)result;
    if (local->sun_family == AF_INET && size < sizeof(struct sockaddr_in)) return -EINVAL;
    if (local->sun_family != AF_UNIX || !*local->sun_path || *local->sun_path == '/') return 0;

    struct path path;
    int error = find_absolute_path(&path, AT_FDCWD, local->sun_path);
    if (error) return error;
    return strlcpy(local->sun_path, path.name, sizeof local->sun_path) < sizeof local->sun_path ? 0 : -ENAMETOOLONG;
}

socklen_t address_size(const struct sockaddr_storage *address) {
    if (address->ss_family == AF_UNSPEC) return 0;
    if (address->ss_family == AF_INET) return sizeof(struct sockaddr_in);
    if (address->ss_family == AF_INET6) return sizeof(struct sockaddr_in6);
    const struct sockaddr_un *local = (const struct sockaddr_un *)address;
    size_t length = sizeof local->sun_path;
    while (length > 0 && local->sun_path[length - 1] == 0) length--;
    /* A path counts its final zero; an abstract name does not. */
    return offsetof(struct sockaddr_un, sun_path) + length + (*local->sun_path != 0);
}

void address_from_host(const struct sockaddr_storage *found, struct sockaddr *address, socklen_t *size) {
    if (!address || !size) return;
    memcpy(address, found, MINIMUM(*size, address_size(found)));
    *size = address_size(found);
}
