/* poll and select.

   The host's poll returns at once if it has no descriptor to watch, fails for an epoll instance,
   and confuses descriptors that are copies of each other. */
#include "descriptors.h"

#include "processes.h"

/* The main thread is interrupted by signals; others, and epoll instances, have to look. */
#define LOOKING_SLICE (10 * MILLISECOND)

static int ask_host(struct pollfd *entries, nfds_t count, nanoseconds timeout) {
    return host(HOST_POLL, host_address(entries), count, (timeout + MILLISECOND - 1) / MILLISECOND);
}

struct watch {
    /* Each of the kernel's descriptors once, with all the events that are wanted of it. */
    struct pollfd entries[DESCRIPTOR_COUNT];
    short index_of[DESCRIPTOR_COUNT];
    nfds_t count;
    bool has_epoll;
};

static void merge_entries(const struct pollfd *entries, nfds_t count, struct watch *watch) {
    watch->count = watch->has_epoll = 0;
    for (const struct pollfd *entry = entries; entry < entries + count; entry++) {
        if (!is_in_table(entry->fd)) continue;
        if (is_epoll(entry->fd)) {
            watch->has_epoll = true;
            continue;
        }
        /* The index may be left over from anything. */
        nfds_t index = (unsigned short)watch->index_of[entry->fd];
        if (index >= watch->count || watch->entries[index].fd != entry->fd) {
            index = watch->index_of[entry->fd] = watch->count++;
            watch->entries[index] = (struct pollfd){entry->fd};
        }
        watch->entries[index].events |= entry->events;
    }
}

static int poll_host(struct watch *watch, nanoseconds timeout) {
    int ready = ask_host(watch->entries, watch->count, timeout);
    int marked = 0;
    for (nfds_t index = 0; index < watch->count; index++) {
        /* The host gives the events of one copy to another, so they may not be this one's. */
        struct pollfd *entry = &watch->entries[index];
        marked += entry->revents != 0 && !(entry->revents & ~(entry->events | POLLERR | POLLHUP | POLLNVAL));
    }
    for (nfds_t index = 0; ready > marked && index < watch->count; index++) ask_host(&watch->entries[index], 1, 0);
    return ready;
}

static int give_results(struct pollfd *entries, nfds_t count, const struct watch *watch) {
    int ready = 0;
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        short events = 0;
        if (entry->fd >= DESCRIPTOR_COUNT) {
            events = POLLNVAL;
        } else if (is_epoll(entry->fd)) {
            events = has_epoll_events(entry->fd) ? POLLIN | POLLRDNORM : 0;
        } else if (entry->fd >= 0) {
            events = watch->entries[watch->index_of[entry->fd]].revents;
        }
        entry->revents = events & (entry->events | POLLERR | POLLHUP | POLLNVAL);
        ready += entry->revents != 0;
    }
    return ready;
}

static int poll_until(struct pollfd *entries, nfds_t count, const struct wait *wait) {
    struct watch watch;
    merge_entries(entries, count, &watch);
    struct thread *self = current_thread();
    nanoseconds longest = self == main_thread && !watch.has_epoll ? NEVER : LOOKING_SLICE;
    /* The first look does not block: the host would wait although it has a bad descriptor to report. */
    for (nanoseconds slice = 0;;) {
        defer_signals();
        int outcome = watch.count > 0 ? poll_host(&watch, self->attention ? 0 : slice) : 0;
        allow_signals();
        if (outcome < 0 && outcome != -EINTR) return outcome;
        int ready = give_results(entries, count, &watch);
        if (ready > 0) return ready;

        outcome = watch.count > 0 ? check_wait(wait) : pause_wait(wait, longest);
        if (outcome == -EINTR) return outcome;
        slice = next_slice(wait, longest);
        if (slice == 0) return 0;
    }
}

int poll_descriptors(struct pollfd *entries, nfds_t count, nanoseconds timeout, const sigset_t *mask) {
    if (timeout < 0 || count > current_limit(RLIMIT_NOFILE)) return -EINVAL;
    signal_set earlier;
    struct wait wait = begin_masked_wait(mask, timeout ? deadline_after(timeout) : 0, &earlier);
    int ready = poll_until(entries, count, &wait);
    if (mask) set_signal_mask(earlier);
    return ready;
}

int poll(struct pollfd *entries, nfds_t count, int milliseconds) {
    return with_errno(poll_descriptors(entries, count, milliseconds < 0 ? NEVER : milliseconds * MILLISECOND, NULL));
}

int select_descriptors(int count, fd_set *sets[3], nanoseconds timeout, const sigset_t *mask) {
    static const short asked[] = {POLLIN, POLLOUT, POLLPRI}, answers[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    if (count < 0) return -EINVAL;
    struct pollfd entries[DESCRIPTOR_COUNT];
    nfds_t used = 0;
    for (int fd = 0; fd < MINIMUM(count, DESCRIPTOR_COUNT); fd++) {
        entries[used] = (struct pollfd){fd};
        for (int set = 0; set < 3; set++) entries[used].events |= sets[set] && FD_ISSET(fd, sets[set]) ? asked[set] : 0;
        used += entries[used].events != 0;
    }
    int outcome = poll_descriptors(entries, used, timeout, mask), ready = 0;
    if (outcome < 0) return outcome;
    for (struct pollfd *entry = entries; entry < entries + used; entry++) {
        if (entry->revents & POLLNVAL) return -EBADF;
    }
    for (struct pollfd *entry = entries; entry < entries + used; entry++) {
        for (int set = 0; set < 3; set++) {
            if (!(entry->events & asked[set])) continue;
            if (entry->revents & answers[set]) {
                ready++;
            } else {
                FD_CLR(entry->fd, sets[set]);
            }
        }
    }
    return ready;
}
