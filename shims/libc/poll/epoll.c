/* epoll. The host returns the descriptor in place of the data, and spins while it waits. */
#include "descriptors.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "memory.h"

struct instance {
    int references;
    /* An event that poll took from the host to see whether there is one. */
    bool has_early_event;
    struct host_event {
        uint32_t events;
        uint64_t fd;
    } __attribute__((packed)) early_event;
    uint64_t data[DESCRIPTOR_COUNT];
};

/* Under descriptor_lock. */
static struct instance *instances[DESCRIPTOR_COUNT];

bool is_epoll(int fd) { return is_in_table(fd) && instances[fd]; }

void copy_epoll(int from, int to) {
    if (!is_epoll(from) && !is_epoll(to)) return;
    acquire(&descriptor_lock);
    struct instance *replaced = instances[to];
    instances[to] = is_in_table(from) ? instances[from] : NULL;
    if (instances[to]) instances[to]->references++;
    if (replaced && --replaced->references == 0) unmap_memory(replaced, sizeof *replaced);
    release(&descriptor_lock);
}

int epoll_create1(int flags) {
    if (!has_free_descriptors(1)) return with_errno(-EMFILE);
    struct instance *instance = allocate_pages(sizeof *instance);
    int fd = instance ? host(HOST_EPOLL_CREATE1, flags) : -ENOMEM;
    if (fd >= 0) {
        instance->references = 1;
        instances[fd] = instance;
    } else if (instance) {
        unmap_memory(instance, sizeof *instance);
    }
    return with_errno(fd);
}

int epoll_create(int size) { return size <= 0 ? with_errno(-EINVAL) : epoll_create1(0); }

/* The host aborts at a descriptor that is not an instance. */
static int check_instance(int fd) { return is_epoll(fd) ? 0 : host(HOST_FCNTL, fd, F_GETFD, 0, 0) < 0 ? -EBADF : -EINVAL; }

int epoll_ctl(int poller, int operation, int fd, struct epoll_event *event) {
    acquire(&descriptor_lock);
    int error = check_instance(poller);
    if (!error && is_epoll(fd)) error = instances[fd] == instances[poller] ? -EINVAL : -EPERM;
    if (!error) error = host(HOST_EPOLL_CTL, poller, operation, fd, host_address(event));
    if (!error && operation != EPOLL_CTL_DEL) instances[poller]->data[fd] = event->data.u64;
    release(&descriptor_lock);
    return with_errno(error);
}

bool has_epoll_events(int fd) {
    acquire(&descriptor_lock);
    struct instance *instance = instances[fd];
    if (instance && !instance->has_early_event) {
        instance->has_early_event = host(HOST_EPOLL_WAIT, fd, host_address(&instance->early_event), 1, 0) > 0;
    }
    bool has_events = instance && instance->has_early_event;
    release(&descriptor_lock);
    return has_events;
}

/* With descriptor_lock. */
static int take_events(int fd, struct epoll_event *events, int room) {
    int error = check_instance(fd);
    if (error) return error;
    struct instance *instance = instances[fd];
    /* Whatever the host writes lies within what we have written ourselves. */
    room = MINIMUM(room, DESCRIPTOR_COUNT);
    events[0].events = events[room - 1].data.u64 = 0;
    if (instance->has_early_event) memcpy(events, &instance->early_event, sizeof *events);
    int count = instance->has_early_event ? 1 : host(HOST_EPOLL_WAIT, fd, host_address(events), room, 0);
    instance->has_early_event = false;
    for (int index = 0; index < count; index++) events[index].data.u64 = instance->data[events[index].data.u64 % DESCRIPTOR_COUNT];
    return count == -EINTR ? 0 : count;
}

/* The host can only be asked again and again. Pauses grow with the wait, so a busy server hardly
   waits and an idle one hardly runs. */
static int keep_asking(int fd, struct epoll_event *events, int room, const struct wait *wait) {
    for (nanoseconds pause = MICROSECOND;; pause = MINIMUM(pause + pause / 4, 2 * MILLISECOND)) {
        acquire(&descriptor_lock);
        int count = take_events(fd, events, room);
        release(&descriptor_lock);
        if (count != 0) return count;
        int outcome = pause_wait(wait, pause);
        if (outcome != 0) return outcome == -ETIMEDOUT ? 0 : outcome;
    }
}

int wait_for_events(int fd, struct epoll_event *events, int room, nanoseconds timeout, const sigset_t *mask) {
    if (room <= 0 || timeout < 0) return -EINVAL;
    if (!events) return -EFAULT;
    signal_set earlier;
    struct wait wait = begin_masked_wait(mask, deadline_after(timeout), &earlier);
    int count = keep_asking(fd, events, room, &wait);
    if (mask) set_signal_mask(earlier);
    return count;
}

int epoll_pwait(int fd, struct epoll_event *events, int room, int milliseconds, const sigset_t *mask) {
    return with_errno(wait_for_events(fd, events, room, milliseconds < 0 ? NEVER : milliseconds * MILLISECOND, mask));
}

int epoll_wait(int fd, struct epoll_event *events, int room, int milliseconds) { return epoll_pwait(fd, events, room, milliseconds, NULL); }
