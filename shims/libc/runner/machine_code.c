/* Asks lind-run for a module's machine code, before an exec or a dlopen.

   The host would compile the module each time, since its own cache lies where programs could write
   it. lind-run keeps one outside, and shows a file from it as CODE_FOLDER/NUMBER/PATH. */
#include "runner.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "processes.h"

#define SOCKET_FILE "/run/lind-cc/socket"
#define CODE_FOLDER "/run/lind-cc/code/"

/* The question and the answer are paths that end with their null bytes. */
static bool ask(int fd, const char *path, char *answer) {
    struct sockaddr_storage address = {AF_UNIX};
    strcpy(((struct sockaddr_un *)&address)->sun_path, SOCKET_FILE);
    if (host(HOST_CONNECT, fd, host_address(&address), sizeof(struct sockaddr_un)) != 0) return false;
    int size = strlen(path) + 1;
    if (host(HOST_WRITE, fd, host_address(path), size) != size) return false;
    for (int length = 0; length == 0 || answer[length - 1];) {
        int count = host(HOST_READ, fd, host_address(answer + length), PATH_MAX - length);
        if (count <= 0 && count != -EINTR) return false;
        length += MAXIMUM(count, 0);
    }
    return true;
}

const char *find_machine_code(const char *path, char room[PATH_MAX]) {
    if (!shared->has_runner || path[0] != '/') return path;
    int fd = host(HOST_SOCKET, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return path;
    bool is_answered = ask(fd, path, room);
    host(HOST_CLOSE, fd);
    return is_answered ? room : path;
}

const char *module_of_machine_code(const char *path) {
    if (strncmp(path, CODE_FOLDER, strlen(CODE_FOLDER)) != 0) return path;
    return strchr(path + strlen(CODE_FOLDER), '/') ?: path;
}
