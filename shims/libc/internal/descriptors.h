/* File descriptors, and reading and writing through them. */
#pragma once
#include <poll.h>
#include <sys/select.h>
#include <sys/uio.h>

#include "paths.h"

/* The size of the host's table. It aborts at some uses of a larger number. */
enum { DESCRIPTOR_COUNT = 1024 };

/* As an offset: the descriptor's own position. */
enum { AT_POSITION = -1 };

struct host_vector {
    uint64_t address, size;
};

static inline bool is_in_table(int fd) { return fd >= 0 && fd < DESCRIPTOR_COUNT; }

/* The host also cuts a transfer short for a signal that is blocked or ignored. */
struct progress {
    unsigned looks_at_signals, handlers_run;
};

static inline struct progress note_progress(const struct thread *self) {
    return (struct progress){self->looks_at_signals, self->handlers_run};
}

static inline bool was_cut_short_for_nothing(const struct thread *self, struct progress before) {
    return self->looks_at_signals != before.looks_at_signals && self->handlers_run == before.handlers_run;
}

BEGIN_PRIVATE
/* Guards what the library keeps for descriptors. */
extern library_lock descriptor_lock;

/* fcntl/descriptors.c */
/* The host aborts if a socket or the like finds its table full. */
bool has_free_descriptors(int count);
/* Closes a new descriptor that lies past the limit. An error passes through. */
int accept_descriptor(int fd);
int close_descriptor(int fd);
int set_closes_on_exec(int fd, bool closes);
int copy_descriptor_from(int fd, int lowest, bool closes_on_exec);
int copy_descriptor_to(int from, int to, int flags);

int open_at(int directory, const char *name, int flags, mode_t mode, enum wait_flags waiting);
int status_of(int fd, struct stat *status);
int64_t seek(int fd, int64_t offset, int whence);

/* unistd/transfer.c */
int read_bytes(int fd, void *buffer, size_t size, int64_t offset, enum wait_flags waiting);
int write_bytes(int fd, const void *buffer, size_t size, int64_t offset, enum wait_flags waiting);
int transfer_vectors(int fd, bool writes, const struct iovec *vectors, int count, int64_t offset);
/* Returns the total size. */
int translate_vectors(const struct iovec *vectors, size_t count, struct host_vector *translated);
/* Shortens the vectors so that they cover the `size` bytes from byte `skipped` on. */
void cut_vectors(struct host_vector *vectors, size_t count, size_t skipped, size_t size);
/* Raises SIGPIPE in this thread if the outcome is -EPIPE. */
int signal_broken_pipe(int outcome);

/* unistd/file_size.c */
int resize_file(int fd, int64_t size);
int allocate_file(int fd, int64_t offset, int64_t size);
int copy_between_files(int to, int from, int64_t *offset, size_t size);
/* Raises SIGXFSZ and returns -EFBIG if RLIMIT_FSIZE is below `size`. */
int check_file_size(int64_t size);

/* poll/poll.c and poll/epoll.c */
int poll_descriptors(struct pollfd *entries, nfds_t count, nanoseconds timeout, const sigset_t *mask);
int select_descriptors(int count, fd_set *sets[3], nanoseconds timeout, const sigset_t *mask);
struct epoll_event;
int wait_for_events(int fd, struct epoll_event *events, int room, nanoseconds timeout, const sigset_t *mask);
bool is_epoll(int fd);
bool has_epoll_events(int fd);
/* `to` now refers to what `from` does; or, if that is -1, to nothing. */
void copy_epoll(int from, int to);
END_PRIVATE
