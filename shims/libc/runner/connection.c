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

bool send_word(int runner, uint32_t word) { return send_to_runner(runner, &word, sizeof word); }

bool send_text(int runner, const char *text) { return send_to_runner(runner, text, strlen(text) + 1); }

int receive_word(int runner, int if_gone) {
    int word;
    return receive_from_runner(runner, &word, sizeof word) == sizeof word ? word : if_gone;
}

int signal_outside(pid_t selector, int number) {
    int runner = connect_to_runner();
    if (runner < 0) return -EPERM;
    /* No path of a module is relative. */
    bool is_ready = send_text(runner, "kill") && receive_word(runner, EPERM) == 0;
    int error = is_ready && send_word(runner, selector) && send_word(runner, number) ? receive_word(runner, EPERM) : EPERM;
    host(HOST_CLOSE, runner);
    return -error;
}
