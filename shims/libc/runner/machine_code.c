/* Asks lind-run for a module's machine code, before an exec or a dlopen.

   The host would compile the module each time, since its own cache lies where programs could write
   it. lind-run keeps one outside, and shows a file from it as CODE_FOLDER/NUMBER/PATH. */
#include "runner.h"

#include "processes.h"

#define CODE_FOLDER "/run/lind-cc/code/"

/* The question and the answer are paths that end with their null bytes. */
static bool ask(int fd, const char *path, char *answer) {
    if (!send_to_runner(fd, path, strlen(path) + 1)) return false;
    for (int length = 0; length == 0 || answer[length - 1];) {
        int count = receive_from_runner(fd, answer + length, PATH_MAX - length);
        if (count == 0) return false;
        length += count;
    }
    return true;
}

const char *find_machine_code(const char *path, char room[PATH_MAX]) {
    int fd = path[0] == '/' ? connect_to_runner() : -1;
    if (fd < 0) return path;
    bool is_answered = ask(fd, path, room);
    host(HOST_CLOSE, fd);
    return is_answered ? room : path;
}

const char *module_of_machine_code(const char *path) {
    if (strncmp(path, CODE_FOLDER, strlen(CODE_FOLDER)) != 0) return path;
    return strchr(path + strlen(CODE_FOLDER), '/') ?: path;
}
