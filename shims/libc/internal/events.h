/* eventfd and signalfd, which the host lacks. After an exec, such a descriptor is a plain FIFO. */
#pragma once
#include "descriptors.h"

enum event_kind { EVENT_NONE, EVENT_COUNTER, EVENT_SIGNALS };

struct event_file {
    enum event_kind kind;
    struct counter *counter;
    signal_set signals;
};

BEGIN_PRIVATE
/* events/beacon.c */
extern struct event_file event_files[DESCRIPTOR_COUNT];
int open_beacon(int flags);
/* The caller keeps others from doing so at the same time. */
void set_beacon(int fd, bool is_readable);
/* Returns zero when it is worth trying again. */
int wait_for_beacon(int fd, short events);
/* `to` now refers to what `from` does; or, if that is -1, to nothing. */
void copy_event_file(int from, int to);

/* events/eventfd.c */
int read_counter(int fd, void *buffer, size_t size);
int write_counter(int fd, const void *buffer, size_t size);

/* events/signalfd.c */
int read_signals(int fd, void *buffer, size_t size);
/* With process_lock, after any change to the pending signals. */
void update_signal_files(void);
/* In a child, whose signals are its own. */
void renew_signal_files(void);
END_PRIVATE

static inline enum event_kind event_kind(int fd) { return is_in_table(fd) ? event_files[fd].kind : EVENT_NONE; }
