/* The loader's file functions. The host numbers its files, and the root is the only folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mock.h"

enum { FIRST_FILE = 3, ROOT = 1 << 20 };

/* A descriptor is the file's number plus FIRST_FILE. The root is listed by one caller at a time. */
static int entries_listed;

int open(const char *path, int flags, ...) {
    if (path[strspn(path, "/.")] == 0) {
        entries_listed = 0;
        return ROOT;
    }
    int file = host_find_file(path, flags & O_CREAT);
    errno = file < 0 ? ENOENT : ENOTDIR;
    return file < 0 || (flags & O_DIRECTORY) ? -1 : FIRST_FILE + file;
}

int close(int fd) { return 0; }
int access(const char *path, int mode) { return open(path, O_RDONLY) < 0 ? -1 : 0; }
char *getcwd(char *buffer, size_t size) { return memcpy(buffer, "/", 2); }
char *realpath(const char *path, char *real) { return memcpy(real, path, strlen(path) + 1); }

int mkstemp(char *path) {
    static char made;
    path[strlen(path) - 1] = 'a' + made++;
    return open(path, O_CREAT);
}

/* Nothing looks for a temporary file again. */
int unlink(const char *path) { return 0; }

int fstat(int fd, struct stat *status) {
    *status = (struct stat){.st_ino = fd, .st_mode = S_IFDIR};
    if (fd == ROOT) return 0;
    status->st_mode = S_IFREG;
    status->st_size = host_read_file(fd - FIRST_FILE, NULL, 0);
    return 0;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    char *contents = __libc_malloc(size);
    host_read_file(fd - FIRST_FILE, contents, size);
    return contents;
}

int munmap(void *address, size_t size) {
    __libc_free(address);
    return 0;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
    host_write_file(fd - FIRST_FILE, bytes, size, offset);
    return size;
}

ssize_t write(int fd, const void *bytes, size_t size) {
    if (fd >= FIRST_FILE) return pwrite(fd, bytes, size, host_read_file(fd - FIRST_FILE, NULL, 0));
    host_print(fd, bytes, size);
    return size;
}

ssize_t getdents64(int fd, void *buffer, size_t size) {
    struct dirent64 *entry = buffer;
    *entry = (struct dirent64){.d_reclen = sizeof *entry, .d_type = DT_REG};
    return host_name_file(entries_listed++, entry->d_name) ? sizeof *entry : 0;
}
