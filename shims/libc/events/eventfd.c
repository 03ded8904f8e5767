#include "events.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include "memory.h"
#include "processes.h"

/* In a page that children share. */
struct counter {
    _Atomic int lock;
    bool is_semaphore;
    uint64_t value;
};

int eventfd(unsigned first_value, int flags) {
    int fd = open_beacon(flags & ~EFD_SEMAPHORE);
    if (fd < 0) return with_errno(fd);
    int address = map_memory(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (is_host_error(address)) {
        close_descriptor(fd);
        return with_errno(address);
    }
    struct counter *counter = (struct counter *)address;
    *counter = (struct counter){.is_semaphore = flags & EFD_SEMAPHORE, .value = first_value};
    event_files[fd] = (struct event_file){EVENT_COUNTER, .counter = counter};
    set_beacon(fd, first_value > 0);
    return fd;
}

int read_counter(int fd, void *buffer, size_t size) {
    if (size < sizeof(uint64_t)) return -EINVAL;
    for (struct counter *counter; (counter = event_files[fd].counter);) {
        acquire_shared(&counter->lock);
        uint64_t taken = counter->is_semaphore ? counter->value > 0 : counter->value;
        counter->value -= taken;
        set_beacon(fd, counter->value > 0);
        release_shared(&counter->lock);
        if (taken > 0) return memcpy(buffer, &taken, sizeof taken), sizeof taken;
        int error = wait_for_beacon(fd, POLLIN);
        if (error) return error;
    }
    return -EBADF;
}

int write_counter(int fd, const void *buffer, size_t size) {
    uint64_t added;
    if (size < sizeof added) return -EINVAL;
    memcpy(&added, buffer, sizeof added);
    if (added == UINT64_MAX) return -EINVAL;
    for (struct counter *counter; (counter = event_files[fd].counter);) {
        acquire_shared(&counter->lock);
        bool fits = added < UINT64_MAX - counter->value;
        if (fits) {
            counter->value += added;
            /* Each write is an edge for epoll. */
            set_beacon(fd, false);
            set_beacon(fd, counter->value > 0);
        }
        release_shared(&counter->lock);
        if (fits) return sizeof added;
        int error = wait_for_beacon(fd, POLLOUT);
        if (error) return error;
    }
    return -EBADF;
}

int eventfd_read(int fd, eventfd_t *value) { return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1; }

int eventfd_write(int fd, eventfd_t value) { return write(fd, &value, sizeof value) == sizeof value ? 0 : -1; }
