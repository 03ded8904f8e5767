#include "record_locks.h"

#include "descriptors.h"
#include "processes.h"

/* The kernel's struct flock, and its commands. */
struct host_lock {
    short type, whence;
    int64_t start, length;
    pid_t owner;
};
enum { HOST_GET_LOCK = 5, HOST_SET_LOCK = 6 };

static unsigned lock_count(void) { return MINIMUM(shared->record_lock_count, RECORD_LOCK_COUNT); }

static void remove_lock(unsigned index) {
    unsigned last = (lock_count() - 1) % RECORD_LOCK_COUNT;
    shared->record_locks[index] = shared->record_locks[last];
    shared->record_lock_count = last;
}

static void add_lock(struct record_lock lock) {
    unsigned count = lock_count();
    shared->record_locks[count % RECORD_LOCK_COUNT] = lock;
    shared->record_lock_count = count + 1;
}

static bool overlap(const struct record_lock *a, const struct record_lock *b) {
    return a->device == b->device && a->inode == b->inode && a->first <= b->last && b->first <= a->last;
}

static struct record_lock whole_file(const struct stat *file, int fd) {
    return (struct record_lock){file->st_dev, inode_of(file), 0, INT64_MAX, own_pid(), F_UNLCK, fd};
}

static struct host_lock to_host(const struct record_lock *lock) {
    return (struct host_lock){lock->type, SEEK_SET, lock->first, lock->last == INT64_MAX ? 0 : lock->last - lock->first + 1};
}

static int set_host_lock(const struct record_lock *lock) {
    struct host_lock request = to_host(lock);
    return host(HOST_FCNTL, lock->fd, HOST_SET_LOCK, 0, host_address(&request));
}

void drop_record_locks_of(pid_t owner) {
    for (unsigned index = lock_count(); index-- > 0;) {
        if (shared->record_locks[index].owner == owner) remove_lock(index);
    }
}

static const struct record_lock *find_conflict(const struct record_lock *wanted) {
    for (unsigned index = 0; index < lock_count(); index++) {
        const struct record_lock *held = &shared->record_locks[index];
        if (held->owner == wanted->owner || !overlap(held, wanted) || (held->type == F_RDLCK && wanted->type == F_RDLCK)) continue;
        if (is_alive(held->owner)) return held;
        drop_record_locks_of(held->owner);
        index = -1;
    }
    return NULL;
}

/* Takes the range out of the owner's locks, and joins it with neighbours of its own type. */
static void record(struct record_lock change) {
    for (unsigned index = lock_count(); index-- > 0;) {
        struct record_lock held = shared->record_locks[index], reach = change;
        bool joins = held.type == change.type;
        reach.first -= joins;
        reach.last += joins && reach.last < INT64_MAX;
        if (held.owner != change.owner || !overlap(&held, &reach)) continue;

        remove_lock(index);
        if (joins) {
            change.first = MINIMUM(change.first, held.first);
            change.last = MAXIMUM(change.last, held.last);
            continue;
        }
        struct record_lock before = held, after = held;
        before.last = change.first - 1;
        if (held.first < change.first) add_lock(before);
        if (held.last > change.last) {
            after.first = change.last + 1;
            add_lock(after);
        }
    }
    if (change.type != F_UNLCK) add_lock(change);
}

/* Gives the kernel back those parts of the range that no process has locked. */
static void unlock_host(struct record_lock range) {
    for (;;) {
        const struct record_lock *next = NULL;
        for (unsigned index = 0; index < lock_count(); index++) {
            const struct record_lock *held = &shared->record_locks[index];
            if (overlap(held, &range) && (!next || held->first < next->first)) next = held;
        }
        struct record_lock gap = range;
        if (next) gap.last = next->first - 1;
        if (gap.first <= gap.last) set_host_lock(&gap);
        if (!next || next->last >= range.last) return;
        range.first = next->last + 1;
    }
}

static bool would_deadlock(pid_t holder) {
    for (int steps = 0; is_pid(holder) && steps < PID_COUNT; steps++) {
        if (holder == own_pid()) return true;
        holder = process_entry(holder)->blocked_by;
    }
    return false;
}

static int try_lock(const struct record_lock *wanted, bool will_wait) {
    const struct record_lock *conflict = wanted->type == F_UNLCK ? NULL : find_conflict(wanted);
    if (conflict && will_wait && would_deadlock(conflict->owner)) return -EDEADLK;
    if (conflict && will_wait) own_entry()->blocked_by = conflict->owner;
    if (conflict) return -EAGAIN;
    if (lock_count() + 2 > RECORD_LOCK_COUNT) return -ENOLCK;
    int error = wanted->type == F_UNLCK ? 0 : set_host_lock(wanted);
    if (error) return error == -EACCES ? -EAGAIN : error;
    record(*wanted);
    if (wanted->type == F_UNLCK) unlock_host(*wanted);
    return 0;
}

static int set_lock(const struct record_lock *wanted, bool waits) {
    struct wait wait = begin_wait(waits ? RESTARTABLE | CANCELLABLE : UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    int outcome;
    /* A holder outside this boot cannot wake us. */
    for (nanoseconds delay = 100 * MICROSECOND;; delay = MINIMUM(2 * delay, 10 * MILLISECOND)) {
        acquire_shared(&shared->lock);
        outcome = try_lock(wanted, waits);
        release_shared(&shared->lock);
        if (outcome != -EAGAIN || !waits || (outcome = pause_wait(&wait, delay)) != 0) break;
    }
    own_entry()->blocked_by = 0;
    return outcome;
}

static int get_lock(const struct record_lock *wanted, struct flock64 *result) {
    acquire_shared(&shared->lock);
    const struct record_lock *conflict = find_conflict(wanted);
    struct host_lock found = to_host(conflict ? conflict : wanted);
    pid_t owner = conflict ? conflict->owner : 0;
    release_shared(&shared->lock);

    int error = conflict ? 0 : host(HOST_FCNTL, wanted->fd, HOST_GET_LOCK, 0, host_address(&found));
    if (error) return error;
    if (found.type == F_UNLCK) {
        result->l_type = F_UNLCK;
    } else {
        /* A process outside has no id here. Linux says zero for one in another namespace too. */
        *result = (struct flock64){found.type, SEEK_SET, found.start, found.length, to_public(owner)};
    }
    return 0;
}

static int find_range(int fd, const struct flock64 *request, struct record_lock *range) {
    struct stat file;
    int error = status_of(fd, &file);
    if (error) return error;
    if (request->l_type != F_RDLCK && request->l_type != F_WRLCK && request->l_type != F_UNLCK) return -EINVAL;
    int whence = request->l_whence;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_END ? file.st_size : whence == SEEK_CUR ? seek(fd, 0, SEEK_CUR) : -EINVAL;
    if (base < 0) return base;

    *range = whole_file(&file, fd);
    range->type = request->l_type;
    if (__builtin_add_overflow(base, request->l_start, &range->first)) return -EOVERFLOW;
    if (range->first < 0) return -EINVAL;
    if (request->l_len > 0 && __builtin_add_overflow(range->first, request->l_len - 1, &range->last)) return -EOVERFLOW;
    if (request->l_len < 0) {
        range->last = range->first - 1;
        range->first += request->l_len;
    }
    return range->first < 0 ? -EINVAL : 0;
}

int control_record_lock(int fd, int command, struct flock64 *request) {
    struct record_lock range;
    int error = find_range(fd, request, &range);
    if (error) return error;
    if (command != F_GETLK64) return set_lock(&range, command == F_SETLKW64);
    return range.type == F_UNLCK ? -EINVAL : get_lock(&range, request);
}

bool unlock_before_close(int fd, struct stat *file) {
    if (lock_count() == 0 || is_epoll(fd) || status_of(fd, file) != 0) return false;
    struct record_lock everything = whole_file(file, fd);
    acquire_shared(&shared->lock);
    unsigned before = lock_count();
    record(everything);
    if (lock_count() < before) unlock_host(everything);
    everything.type = F_WRLCK;
    bool do_others_hold = find_conflict(&everything);
    release_shared(&shared->lock);
    return do_others_hold;
}

void restore_locks_after_close(const struct stat *file) {
    struct record_lock everything = whole_file(file, -1);
    acquire_shared(&shared->lock);
    for (unsigned index = 0; index < lock_count(); index++) {
        const struct record_lock *held = &shared->record_locks[index];
        if (!overlap(held, &everything)) continue;
        process_entry(held->owner)->must_restore_locks = true;
        is_alive(held->owner);
    }
    release_shared(&shared->lock);
}

void restore_host_locks(void) {
    if (!own_entry()->must_restore_locks) return;
    acquire_shared(&shared->lock);
    own_entry()->must_restore_locks = false;
    for (unsigned index = 0; index < lock_count(); index++) {
        if (shared->record_locks[index].owner == own_pid()) set_host_lock(&shared->record_locks[index]);
    }
    release_shared(&shared->lock);
}

void unlock_files_that_exec_closes(void) {
    struct stat file;
    for (int fd = 0; fd < DESCRIPTOR_COUNT && lock_count() > 0; fd++) {
        if (host(HOST_FCNTL, fd, F_GETFD, 0, 0) == FD_CLOEXEC) unlock_before_close(fd, &file);
    }
}

void close_locked_files(void) {
    for (int fd = 0; fd < DESCRIPTOR_COUNT && lock_count() > 0; fd++) close_descriptor(fd);
}
