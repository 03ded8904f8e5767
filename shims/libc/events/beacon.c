/* A descriptor that is readable exactly when the library says so. It is a FIFO without a name, open at
   both ends, that holds one byte or none. So the host's poll, select and epoll all work on it. */
#include "events.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "memory.h"

struct event_file event_files[DESCRIPTOR_COUNT];

int open_beacon(int flags) {
    if (flags & ~(O_NONBLOCK | O_CLOEXEC)) return -EINVAL;
    uint64_t random = 0;
    host(HOST_GETRANDOM, host_address(&random), sizeof random, 0);
    char name[48] = P_tmpdir "/lind-cc-event-";
    for (char *digit = name + strlen(name); random; random /= 16) *digit++ = 'a' + random % 16;
    int error = host(HOST_MKNOD, host_address(name), S_IFIFO | S_IRUSR | S_IWUSR, 0);
    if (error) return error;
    int fd = host(HOST_OPEN, host_address(name), O_RDWR | flags, 0);
    host(HOST_UNLINK, host_address(name));
    return accept_descriptor(fd);
}

void set_beacon(int fd, bool is_readable) {
    int held = 0;
    char byte = 0;
    host(HOST_IOCTL, fd, FIONREAD, host_address(&held));
    if (held > 0 != is_readable) host(is_readable ? HOST_WRITE : HOST_READ, fd, host_address(&byte), 1);
}

int wait_for_beacon(int fd, short events) {
    if (host(HOST_FCNTL, fd, F_GETFL, 0, 0) & O_NONBLOCK) return -EAGAIN;
    struct wait wait = begin_wait(RESTARTABLE | CANCELLABLE, CLOCK_MONOTONIC, NEVER);
    /* A beacon is always writable. */
    if (events == POLLOUT) return pause_wait(&wait, MILLISECOND);
    poll_descriptors(&(struct pollfd){fd, events}, 1, NEVER, NULL);
    return check_wait(&wait);
}

static bool is_in_use(const struct counter *counter) {
    for (int fd = 0; fd < DESCRIPTOR_COUNT; fd++) {
        if (event_files[fd].counter == counter) return true;
    }
    return false;
}

void copy_event_file(int from, int to) {
    if (!event_kind(from) && !event_kind(to)) return;
    acquire(&process_lock);
    struct counter *replaced = event_files[to].counter;
    event_files[to] = is_in_table(from) ? event_files[from] : (struct event_file){0};
    bool is_last = replaced && !is_in_use(replaced);
    release(&process_lock);
    if (is_last) unmap_memory(replaced, PAGE);
}
