/* Paths.

   The host takes only UTF-8, and joins a path to the working directory as text: it drops ".." with
   the name before it, even if that is a link, and takes an empty path for the directory itself. */
#pragma once
#include <sys/stat.h>
#include <unistd.h>

#include "signals.h"

/* A name that the host will resolve as the kernel would resolve the program's. */
struct path {
    int directory;
    const char *name;
    char buffer[PATH_MAX];
};

BEGIN_PRIVATE
/* Zero if no valid character starts there. */
int utf8_character_length(const unsigned char *text);
bool is_utf8(const char *text);

/* The descriptor that /dev/stdin, /dev/fd/3 or the like stands for, or -1. */
int descriptor_named(const char *name);

int find_path(struct path *path, int directory, const char *name);
/* The same, but an empty name with AT_EMPTY_PATH stands for the descriptor. */
int find_path_or_descriptor(struct path *path, int directory, const char *name, int flags);
/* For the calls that the host has only without a directory. */
int find_absolute_path(struct path *path, int directory, const char *name);
int find_opened_path(struct path *path, int fd);
/* Writes the absolute path of an open directory. */
int path_of_directory(int fd, char *result);
/* Remembers where a file was opened, for fexecve. */
void note_opened_path(int fd, const struct path *path);

struct statfs;
int file_system_at(const char *name, struct statfs *status);
/* For the start of a run. `path` is empty if the folder has none. */
int enter_first_directory(const char *path);
int change_directory(const char *name);
int status_at(int directory, const char *name, struct stat *status, int flags);
/* Each run's root is a file system of its own, but a script expects `/` to be the same for all its commands. */
dev_t shown_device(dev_t device);

/* The mode to ask of the host for a new file, and whether its own umask may take more away. */
mode_t apply_umask(mode_t mode);
bool needs_chmod(mode_t mode);
/* Gives a new file the bits that the host's umask took. */
void correct_new_mode(const char *name, mode_t mode);
END_PRIVATE

/* All 64 bits, which the host stores whatever the width of ino_t. */
static inline uint64_t inode_of(const struct stat *status) {
    uint64_t inode;
    memcpy(&inode, &status->st_ino, sizeof inode);
    return inode;
}

/* Looks at a file's first eight bytes. */
static inline bool is_module(const char *header) {
    /* Precompiled modules are ELF files with wasmtime's own number for the system. */
    enum { ELF_SYSTEM = 7, WASMTIME = 200 };
    if (memcmp(header, "\177ELF", 4) == 0) return (unsigned char)header[ELF_SYSTEM] == WASMTIME;
    return memcmp(header, "\0asm", 4) == 0;
}

static inline bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && inode_of(a) == inode_of(b);
}
