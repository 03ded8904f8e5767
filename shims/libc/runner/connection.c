/* The socket on which lind-run takes requests. */
#include "runner.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "processes.h"

int connect_to_runner(void) {
    if (!shared->has_runner) return -ENOSYS;
    int fd = host(HOST_SOCKET, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return fd;
    struct sockaddr_storage address = {AF_UNIX};
    strcpy(((struct sockaddr_un *)&address)->sun_path, "/run/lind-cc/socket");
    int error = host(HOST_CONNECT, fd, host_address(&address), sizeof(struct sockaddr_un));
    if (error) host(HOST_CLOSE, fd);
    return error ?: fd;
}

bool send_to_runner(int fd, const void *bytes, size_t size) {
    for (size_t sent = 0; sent < size;) {
        int count = host(HOST_WRITE, fd, host_address((const char *)bytes + sent), size - sent);
        if (count <= 0 && count != -EINTR) return false;
        sent += MAXIMUM(count, 0);
    }
    return true;
}

int receive_from_runner(int fd, void *bytes, size_t room) {
    for (;;) {
        int count = host(HOST_READ, fd, host_address(bytes), room);
        if (count != -EINTR) return MAXIMUM(count, 0);
    }
}
