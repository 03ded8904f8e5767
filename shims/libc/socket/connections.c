#include "sockets.h"

#include <fcntl.h>
#include <sys/un.h>

#include "processes.h"

int socket(int family, int type, int protocol) {
    return with_errno(has_free_descriptors(1) ? host(HOST_SOCKET, family, type, protocol) : -EMFILE);
}

int socketpair(int family, int type, int protocol, int ends[2]) {
    if (!ends) return with_errno(-EFAULT);
    return with_errno(has_free_descriptors(2) ? host(HOST_SOCKETPAIR, family, type, protocol, host_address(ends)) : -EMFILE);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    struct sockaddr_storage wanted;
    int error = address_to_host(address.__sockaddr__, size, &wanted) ?: host(HOST_BIND, fd, host_address(&wanted), size);
    const char *path = ((struct sockaddr_un *)&wanted)->sun_path;
    if (!error && wanted.ss_family == AF_UNIX && *path && inherited.has_umask) {
        host(HOST_CHMOD, host_address(path), apply_umask(ACCESSPERMS));
    }
    if (!error) remember_binding(fd, &wanted);
    return with_errno(error);
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    struct sockaddr_storage wanted;
    return with_errno(address_to_host(address.__sockaddr__, size, &wanted)
                          ?: blocking_host(RESTARTABLE | CANCELLABLE, -1, 0, HOST_CONNECT, fd, host_address(&wanted), size));
}

static int accept_connection(int fd, struct sockaddr *address, socklen_t *size, int flags) {
    if (!has_free_descriptors(1)) return with_errno(-EMFILE);
    /* The host takes the room for the address from the family that it finds there. */
    _Alignas(struct sockaddr_storage) struct sockaddr_un peer[2] = {{AF_UNIX}};
    memset(peer->sun_path, 1, sizeof peer->sun_path);
    const enum wait_flags waiting = RESTARTABLE | CANCELLABLE;
    int connection = flags ? blocking_host(waiting, fd, POLLIN, HOST_ACCEPT4, fd, host_address(peer), 0, flags)
                           : blocking_host(waiting, fd, POLLIN, HOST_ACCEPT, fd, host_address(peer), 0);
    if (connection < 0) return with_errno(connection);
    /* The length of a local name is lost, so it is asked for again. */
    if (address && peer->sun_family == AF_UNIX) find_peer(connection, (struct sockaddr_storage *)peer);
    address_from_host((struct sockaddr_storage *)peer, address, size);
    return connection;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *size) { return accept_connection(fd, address.__sockaddr__, size, 0); }

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) { return accept_connection(fd, address.__sockaddr__, size, flags); }
