/* The two ends of a socket. The host's calls copy only the first 16 bytes of any address, which is
   all of one for IPv4 alone. */
#include "sockets.h"

#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { HOST_ADDRESS_SIZE = 16, REMEMBERED_BINDINGS = 64 };

/* The oldest is overwritten. Under descriptor_lock. */
static struct binding {
    ino64_t socket;
    struct sockaddr_storage address;
} bindings[REMEMBERED_BINDINGS];
static unsigned binding_count;

static int ask_host(enum host_call call, int fd, struct sockaddr_storage *found) {
    socklen_t room = sizeof *found;
    return host(call, fd, host_address(memset(found, 0, sizeof *found)), host_address(&room));
}

/* It stays the same through dup and fork. */
static ino64_t identity_of(int fd) {
    struct stat64 status;
    return fstat64(fd, &status) == 0 ? status.st_ino : 0;
}

void remember_binding(int fd, const struct sockaddr_storage *address) {
    if (address->ss_family != AF_UNIX && address->ss_family != AF_INET6) return;
    struct binding binding = {identity_of(fd), *address};
    /* The kernel may have chosen the port. */
    struct sockaddr_storage start;
    if (ask_host(HOST_GETSOCKNAME, fd, &start) == 0) memcpy(&binding.address, &start, HOST_ADDRESS_SIZE);
    acquire(&descriptor_lock);
    bindings[binding_count++ % REMEMBERED_BINDINGS] = binding;
    release(&descriptor_lock);
}

/* An accepted socket has the name of its listener: the latest one that starts alike. */
static void complete_from_bindings(int fd, struct sockaddr_storage *address) {
    ino64_t socket = identity_of(fd);
    const struct binding *best = NULL;
    acquire(&descriptor_lock);
    for (unsigned age = 1; age <= MINIMUM(binding_count, REMEMBERED_BINDINGS); age++) {
        const struct binding *binding = &bindings[(binding_count - age) % REMEMBERED_BINDINGS];
        if (memcmp(&binding->address, address, HOST_ADDRESS_SIZE) != 0) continue;
        if (!best || binding->socket == socket) best = binding;
    }
    if (best) *address = best->address;
    release(&descriptor_lock);
}

int find_peer(int fd, struct sockaddr_storage *peer) {
    int error = ask_host(HOST_GETPEERNAME, fd, peer);
    if (error || peer->ss_family == AF_INET) return error;
    /* This option gives the whole address, but refuses a buffer that is longer. */
    for (socklen_t fits = HOST_ADDRESS_SIZE, too_long = sizeof *peer; too_long - fits > 1;) {
        socklen_t size = (fits + too_long) / 2;
        if (host(HOST_GETSOCKOPT, fd, SOL_SOCKET, SO_PEERNAME, host_address(peer), host_address(&size)) == 0) {
            fits = size;
        } else {
            too_long = size;
        }
    }
    return 0;
}

/* The kernel chose the address, and takes a loopback address to reach that same address. */
static void complete_from_peer(int fd, struct sockaddr_in6 *own) {
    struct sockaddr_storage found;
    const struct in6_addr *peer = &((struct sockaddr_in6 *)&found)->sin6_addr;
    if (!IN6_IS_ADDR_UNSPECIFIED(&own->sin6_addr) || find_peer(fd, &found) != 0) return;
    if (IN6_IS_ADDR_LOOPBACK(peer) || (IN6_IS_ADDR_V4MAPPED(peer) && peer->s6_addr[12] == IN_LOOPBACKNET)) own->sin6_addr = *peer;
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    struct sockaddr_storage own;
    int error = size ? ask_host(HOST_GETSOCKNAME, fd, &own) : -EFAULT;
    if (error) return with_errno(error);
    if (own.ss_family != AF_INET) complete_from_bindings(fd, &own);
    if (own.ss_family == AF_INET6) complete_from_peer(fd, (struct sockaddr_in6 *)&own);
    address_from_host(&own, address.__sockaddr__, size);
    return 0;
}

int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size) {
    struct sockaddr_storage peer;
    int error = size ? find_peer(fd, &peer) : -EFAULT;
    if (!error) address_from_host(&peer, address.__sockaddr__, size);
    return with_errno(error);
}
