/* Files, paths and their locks, with 64-bit offsets. */
#define _FILE_OFFSET_BITS 64
#include "check.h"

#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <termios.h>

static int create(const char *name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0666); }

static struct stat status_by_name(const char *name) {
    struct stat status = {0};
    CHECK(lstat(name, &status) == 0);
    return status;
}

static void vectors_and_copies(void) {
    char head[2] = "", tail[8] = "";
    int file = create("vectors"), ends[2];
    CHECK(pwritev(file, (struct iovec[]){{"abc", 3}, {"defg", 4}}, 2, 1) == 7 && lseek(file, 0, SEEK_CUR) == 0);
    CHECK(preadv(file, (struct iovec[]){{head, 1}, {tail, 7}}, 2, 1) == 7 && *head == 'a' && strcmp(tail, "bcdefg") == 0);
    off_t from = 2;
    CHECK(pipe(ends) == 0 && sendfile(ends[1], file, &from, 4) == 4 && from == 6);
    CHECK(read(ends[0], tail, 8) == 4 && memcmp(tail, "bcde", 4) == 0);
    FAILS_WITH(ESPIPE, lseek(ends[0], 0, SEEK_CUR));
    CHECK(posix_fallocate(file, 0, 10000) == 0 && status_by_name("vectors").st_size == 10000);
    CHECK(pread(file, head, 1, 1) == 1 && *head == 'a' && posix_fallocate(ends[1], 0, 1) == ESPIPE);
}

static void large_offsets(void) {
    int file = create("large");
    /* The low halves of some look like errors. */
    const off_t offsets[] = {1LL << 31, (1LL << 32) - EINVAL, (1LL << 32) - 1, 5LL << 32, (3LL << 32) - EINVAL};
    for (int index = 0; index < 5; index++) {
        CHECK(lseek(file, offsets[index], SEEK_SET) == offsets[index] && lseek(file, 0, SEEK_CUR) == offsets[index]);
        CHECK(lseek(file, 7, SEEK_CUR) == offsets[index] + 7);
    }
    CHECK(ftruncate(file, 6LL << 30) == 0 && lseek(file, -1, SEEK_END) == (6LL << 30) - 1 && status_by_name("large").st_size == 6LL << 30);
    FAILS_WITH(EINVAL, lseek(file, -1, SEEK_SET));
    unlink("large");
}

static void creation_mask(void) {
    const mode_t masks[] = {077, 0};
    for (int index = 0; index < 2; index++) {
        umask(masks[index]);
        CHECK(create("masked") >= 0 && mkdir("masked.d", 0777) == 0 && mkfifo("masked.p", 0666) == 0);
        CHECK((status_by_name("masked").st_mode & 0777) == (0666 & ~masks[index]));
        CHECK((status_by_name("masked.d").st_mode & 0777) == (0777 & ~masks[index]));
        CHECK((status_by_name("masked.p").st_mode & 0777) == (0666 & ~masks[index]));
        CHECK(chmod("masked", 0600) == 0 && create("masked") >= 0 && (status_by_name("masked").st_mode & 0777) == 0600);
        CHECK(unlink("masked") == 0 && rmdir("masked.d") == 0 && unlink("masked.p") == 0);
    }
    CHECK(umask(022) == 0);
}

static void dots_follow_links(void) {
    char start[4096], reached[4096];
    CHECK(mkdir("a", 0777) == 0 && mkdir("a/b", 0777) == 0 && symlink("a/b", "link") == 0);
    write_file("a/file", "x", 0666);
    CHECK(access("link/../file", F_OK) == 0);
    FAILS_WITH(ENOENT, access("missing/../a", F_OK));
    FAILS_WITH(ENOTDIR, access("a/file/.", F_OK));
    FAILS_WITH(ENOENT, access("", F_OK));
    FAILS_WITH(EINVAL, rmdir("a/b/."));
    CHECK(getcwd(start, sizeof start) && chdir("link") == 0 && getcwd(reached, sizeof reached));
    CHECK(strcmp(reached + strlen(start), "/a/b") == 0 && chdir("../..") == 0);
}

static void calls_relative_to_a_directory(void) {
    int directory = open("a/b", O_RDONLY | O_DIRECTORY), start = open(".", O_RDONLY);
    CHECK(mkdirat(directory, "c", 0777) == 0 && mkfifoat(directory, "fifo", 0600) == 0);
    CHECK(linkat(directory, "../file", directory, "c/hard", 0) == 0 && status_by_name("a/b/c/hard").st_nlink == 2);
    CHECK(symlinkat("c/hard", directory, "soft") == 0 && linkat(directory, "soft", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW) == 0);
    CHECK(S_ISREG(status_by_name("followed").st_mode));
    CHECK(utimensat(directory, "c/hard", (struct timespec[]){{1, 2}, {3, 4}}, 0) == 0 && status_by_name("a/file").st_mtim.tv_nsec == 4);
    CHECK(fchownat(directory, "c", -1, -1, 0) == 0 && fchown(directory, getuid(), -1) == 0);
    CHECK(fchdir(directory) == 0 && access("fifo", F_OK) == 0 && fchdir(start) == 0);
}

static int visited;

static int visit(const char *name, const struct stat *status, int kind, struct FTW *place) {
    visited += status->st_ino == status_by_name(name).st_ino && status->st_mtime == status_by_name(name).st_mtime;
    return 0;
}

static void directories(void) {
    DIR *stream = opendir("a/b");
    char second[256];
    readdir(stream);
    long position = telldir(stream);
    strcpy(second, readdir(stream)->d_name);
    while (readdir(stream)) {}
    seekdir(stream, position);
    CHECK(strcmp(readdir(stream)->d_name, second) == 0 && closedir(stream) == 0);

    glob_t found;
    struct dirent **entries;
    struct statx extended;
    CHECK(nftw("a", visit, 2, FTW_PHYS) == 0 && visited == 7);
    CHECK(glob("a/*/[fs]*", 0, NULL, &found) == 0 && found.gl_pathc == 2 && scandir("a", &entries, NULL, alphasort) == 4);
    CHECK(statx(AT_FDCWD, "a/file", 0, STATX_BASIC_STATS, &extended) == 0 && extended.stx_mtime.tv_sec == 3 && extended.stx_size == 1);
}

static int lock_file;

static int lock_bytes(int command, short type, off_t start, off_t length) {
    return fcntl(lock_file, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

static void meet_locks(void) {
    struct flock query = {.l_type = F_WRLCK, .l_start = 15};
    CHECK(fcntl(lock_file, F_GETLK, &query) == 0 && query.l_type == F_WRLCK && query.l_pid == getppid());
    CHECK(query.l_start == 16 && query.l_len == 4);
    FAILS_WITH(EAGAIN, lock_bytes(F_SETLK, F_RDLCK, 10, 1));
    FAILS_WITH(EAGAIN, lock_bytes(F_SETLK, F_WRLCK, 0, 1));
    CHECK(lock_bytes(F_SETLK, F_RDLCK, 0, 10) == 0 && lock_bytes(F_SETLK, F_WRLCK, 14, 2) == 0);
}

static void wait_for_lock(void) { CHECK(lock_bytes(F_SETLKW, F_WRLCK, 0, 0) == 0); }

static void record_locks(void) {
    lock_file = create("locked");
    CHECK(lock_bytes(F_SETLK, F_RDLCK, 0, 10) == 0 && lock_bytes(F_SETLK, F_WRLCK, 10, 10) == 0 && lock_bytes(F_SETLK, F_UNLCK, 14, 2) == 0);
    in_child(meet_locks);
    pid_t waiter = start_child(wait_for_lock);
    sleep_ms(50);
    CHECK(waitpid(waiter, NULL, WNOHANG) == 0);
    close(open("locked", O_RDONLY));
    CHECK(status_of(waiter) == 0 && lockf(lock_file, F_TLOCK, 0) == 0);
}

static void run_into_limits(void) {
    int file = create("limited"), ends[2];
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){3, 3}) == 0 && write(file, "hello", 5) == 3);
    FAILS_WITH(EFBIG, write(file, "o", 1));
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, 40}) == 0);
    while (dup(file) >= 0) {}
    CHECK(errno == EMFILE);
    FAILS_WITH(EMFILE, open(".", O_RDONLY));
    FAILS_WITH(EMFILE, pipe(ends));
    FAILS_WITH(EBADF, dup2(file, 1024));
    closefrom(3);
    FAILS_WITH(EBADF, fcntl(file, F_GETFD));
}

static void limits(void) { CHECK(in_child(run_into_limits) == 0); }

static void a_file_is_no_terminal(void) {
    struct termios modes;
    struct statvfs system;
    int file = create("plain");
    CHECK(!isatty(file) && errno == ENOTTY && !isatty(999) && errno == EBADF);
    FAILS_WITH(ENOTTY, tcgetattr(file, &modes));
    FAILS_WITH(ENOTTY, ioctl(file, TIOCGPGRP, &file));
    CHECK(fstatvfs(file, &system) == 0 && system.f_blocks > 0 && system.f_namemax == 255 && pathconf(".", _PC_NAME_MAX) == 255);
}

int main(void) {
    RUN(vectors_and_copies);
    RUN(large_offsets);
    RUN(creation_mask);
    RUN(dots_follow_links);
    RUN(calls_relative_to_a_directory);
    RUN(directories);
    RUN(record_locks);
    RUN(limits);
    RUN(a_file_is_no_terminal);
}
