/* eventfd, signalfd, memfd_create and /dev/fd work as on Linux, with poll, dup and fork. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_readable(int fd) { return poll(&(struct pollfd){fd, POLLIN}, 1, 0); }

static void count_events(void) {
    eventfd_t value = 0;
    int fd = eventfd(2, EFD_NONBLOCK), copy = dup(fd);
    close(fd);
    for (int round = 0; round < 10000; round++) eventfd_write(copy, 1);
    printf("readable %d", is_readable(copy));
    eventfd_read(copy, &value);
    printf(", sum %d, then %d", (int)value, is_readable(copy));
    printf(", EAGAIN %d\n", eventfd_read(copy, &value) < 0 && errno == EAGAIN);

    fd = eventfd(0, EFD_SEMAPHORE);
    fflush(stdout);
    if (fork() == 0) _exit(eventfd_write(fd, 2));
    eventfd_read(fd, &value);
    wait(NULL);
    printf("from a child %d, more %d\n", (int)value, is_readable(fd));
}

static void read_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, 0), status;
    printf("before %d", is_readable(fd));
    raise(SIGURG);
    printf(", after %d\n", is_readable(fd));
    fflush(stdout);
    if (fork() == 0) _exit(is_readable(fd));
    wait(&status);
    printf("in a child %d, still here %d\n", WEXITSTATUS(status), is_readable(fd));

    struct signalfd_siginfo info;
    read(fd, &info, sizeof info);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) _exit(usleep(20000) || kill(getppid(), SIGURG));
    read(fd, &info, sizeof info);
    printf("SIGURG %d from the child %d, then %d\n", info.ssi_signo == SIGURG, info.ssi_pid == child, is_readable(fd));
    wait(NULL);
}

static void name_descriptors(void) {
    char name[32], text[8] = "";
    int ends[2], memory = memfd_create("name", 0);
    pipe(ends);
    write(ends[1], "piped", 5);
    snprintf(name, sizeof name, "/dev/fd/%d", ends[0]);
    struct stat status;
    stat(name, &status);
    read(open(name, O_RDONLY), text, 5);
    printf("%s, FIFO %d, absent %d\n", text, S_ISFIFO(status.st_mode), open("/dev/fd/999", O_RDONLY) < 0 && errno == ENOENT);
    pwrite(memory, "memory", 6, 0);
    puts(mmap(NULL, 6, PROT_READ, MAP_SHARED, memory, 0));
}

int main(void) {
    count_events();
    read_signals();
    name_descriptors();
    return 0;
}
