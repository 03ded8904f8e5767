/* The names that Linux has for open descriptors. The host's numbers are not the program's, so no
   file system can supply them. */
#include "paths.h"

int descriptor_named(const char *name) {
    static const char *const streams[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char folder[] = "/dev/fd/";
    if (!name || strncmp(name, "/dev/", strlen("/dev/")) != 0) return -1;
    for (size_t fd = 0; fd < COUNT_OF(streams); fd++) {
        if (strcmp(name, streams[fd]) == 0) return fd;
    }
    if (strncmp(name, folder, strlen(folder)) != 0) return -1;
    const char *digits = name + strlen(folder);
    size_t length = strspn(digits, "0123456789");
    if (length == 0 || length > 4 || digits[length]) return -1;
    int fd = 0;
    while (*digits) fd = fd * 10 + *digits++ - '0';
    return fd;
}
