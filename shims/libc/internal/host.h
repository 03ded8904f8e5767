/* The system calls that lind-boot has. It aborts at any other number. */
#pragma once
#include "base.h"

enum host_call {
    HOST_READ = 0, HOST_WRITE = 1, HOST_OPEN = 2, HOST_CLOSE = 3, HOST_STAT = 4, HOST_FSTAT = 5, HOST_LSTAT = 6,
    HOST_POLL = 7, HOST_LSEEK = 8, HOST_MMAP = 9, HOST_MPROTECT = 10, HOST_MUNMAP = 11, HOST_BRK = 12,
    HOST_SIGACTION = 13, HOST_SIGPROCMASK = 14, HOST_IOCTL = 16, HOST_PREAD = 17, HOST_PWRITE = 18, HOST_READV = 19,
    HOST_WRITEV = 20, HOST_ACCESS = 21, HOST_PIPE = 22, HOST_SCHED_YIELD = 24, HOST_SHMGET = 29, HOST_SHMAT = 30,
    HOST_SHMCTL = 31, HOST_DUP = 32, HOST_DUP2 = 33, HOST_SETITIMER = 38, HOST_GETPID = 39, HOST_SOCKET = 41,
    HOST_CONNECT = 42, HOST_ACCEPT = 43, HOST_SENDTO = 44, HOST_RECVFROM = 45, HOST_SENDMSG = 46, HOST_RECVMSG = 47,
    HOST_BIND = 49, HOST_GETSOCKNAME = 51, HOST_GETPEERNAME = 52, HOST_SOCKETPAIR = 53, HOST_SETSOCKOPT = 54,
    HOST_GETSOCKOPT = 55, HOST_EXEC = 59, HOST_EXIT = 60, HOST_WAITPID = 61, HOST_KILL = 62,
    HOST_SHMDT = 67, HOST_FCNTL = 72, HOST_FLOCK = 73, HOST_FSYNC = 74, HOST_FDATASYNC = 75, HOST_TRUNCATE = 76,
    HOST_FTRUNCATE = 77, HOST_GETDENTS = 78, HOST_GETCWD = 79, HOST_CHDIR = 80, HOST_FCHDIR = 81, HOST_RENAME = 82,
    HOST_MKDIR = 83, HOST_RMDIR = 84, HOST_LINK = 86, HOST_UNLINK = 87, HOST_SYMLINK = 88, HOST_READLINK = 89,
    HOST_CHMOD = 90, HOST_FCHMOD = 91, HOST_GETUID = 102, HOST_GETGID = 104, HOST_GETEUID = 107, HOST_GETEGID = 108,
    HOST_GETPPID = 110, HOST_MKNOD = 133, HOST_STATFS = 137, HOST_FSTATFS = 138, HOST_GETHOSTNAME = 170,
    HOST_FUTEX = 202, HOST_CLOCK_GETTIME = 228, HOST_EXIT_GROUP = 231, HOST_EPOLL_WAIT = 232, HOST_EPOLL_CTL = 233,
    HOST_OPENAT = 257, HOST_FCHOWNAT = 260, HOST_FSTATAT = 262, HOST_UNLINKAT = 263, HOST_RENAMEAT = 264,
    HOST_SYMLINKAT = 266, HOST_READLINKAT = 267, HOST_FCHMODAT = 268, HOST_FACCESSAT = 269, HOST_UTIMENSAT = 280,
    HOST_ACCEPT4 = 288, HOST_EPOLL_CREATE1 = 291, HOST_PIPE2 = 293, HOST_PREADV = 295, HOST_PWRITEV = 296,
    HOST_RENAMEAT2 = 316, HOST_GETRANDOM = 318, HOST_COPY_FILE_RANGE = 326, HOST_CLONE = HOST_CLONE_NUMBER,
};

/* That number and this width go by Lind's version: see src/toolchain/libc/host_interface.rs. */
#if HOST_HAS_WIDE_RESULTS
typedef int64_t host_result;
#else
typedef int host_result;
#endif

/* Lind's libc keeps where our memory lies in the host's, and our process id. */
extern uint64_t __lind_base, __lind_cageid;
void __lind_init_addr_translation(void);

/* The only way in which a pointer reaches the host, and so none leads outside our memory. */
static inline uint64_t host_address(const void *pointer) {
    return pointer ? __lind_base + (uintptr_t)pointer : 0;
}

static inline pid_t own_pid(void) { return __lind_cageid; }

/* Calls that return an address can succeed with a negative number. */
static inline bool is_host_error(int outcome) { return outcome < 0 && outcome > -PAGE; }

#define HOST_FUNCTION(name) __attribute__((import_module("lind"), import_name(name)))

#define HOST_UNUSED 0xdeadbeefdeadbeef
#define FIRST_SEVEN(number, a, b, c, d, e, f, ...) number, a, b, c, d, e, f
#define WITH_SIX_ARGUMENTS(...) \
    FIRST_SEVEN(__VA_ARGS__, HOST_UNUSED, HOST_UNUSED, HOST_UNUSED, HOST_UNUSED, HOST_UNUSED, HOST_UNUSED)

/* host(NUMBER, ARGUMENT...) makes a call that does not block. Only lseek has more to say than an int holds. */
#define host(...) ((int)call_host(WITH_SIX_ARGUMENTS(__VA_ARGS__)))

struct host_timespec {
    int64_t seconds, nanoseconds;
};

struct host_clone {
    uint64_t flags, unused_pidfd, child_id, unused_parent_id, unused_signal, stack_top, stack_size, unused[4];
};

BEGIN_PRIVATE
/* This has no stack frame, so it works whatever the stack pointer is. */
host_result call_host(enum host_call number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f);
/* For a call that unwinds the stack: the frames go to `room`, and not below the stack pointer. */
int call_host_with_room(char *room, size_t size, enum host_call number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                        uint64_t e, uint64_t f);
END_PRIVATE

__asm__(".globaltype __stack_pointer, i32");

__attribute__((always_inline)) static inline char *stack_pointer(void) {
    char *pointer;
    __asm__ volatile("global.get __stack_pointer\n local.set %0" : "=r"(pointer));
    return pointer;
}

__attribute__((always_inline)) static inline void set_stack_pointer(void *pointer) {
    __asm__ volatile("local.get %0\n global.set __stack_pointer" : : "r"(pointer) : "memory");
}
