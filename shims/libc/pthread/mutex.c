/* Mutexes of every kind. glibc's rest on the kernel's thread ids and robust lists.
   All threads have one priority, so the priority protocols have nothing to do. */
#include "thread.h"

#include "processes.h"

/* The low bits of the kind are the type, as the static initialisers set it. */
enum { TYPE_BITS = 3, IS_ROBUST = 16, HAS_CEILING = 64, IS_SHARED = 128, CEILING_SHIFT = 16, DESTROYED = -1 };
enum { FREE, HELD, CONTENDED };
/* What became of a robust mutex whose owner died. It is kept in __nusers. */
enum { CONSISTENT, OWNER_DIED, BEING_RECOVERED, NOT_RECOVERABLE };

static _Atomic int *word_of(pthread_mutex_t *mutex) { return (_Atomic int *)&mutex->__data.__lock; }

static int type_of(const pthread_mutex_t *mutex) { return mutex->__data.__kind & TYPE_BITS; }

static bool checks_owner(const pthread_mutex_t *mutex) {
    return type_of(mutex) == PTHREAD_MUTEX_RECURSIVE || type_of(mutex) == PTHREAD_MUTEX_ERRORCHECK || (mutex->__data.__kind & IS_ROBUST);
}

static pthread_mutex_t **next_robust(pthread_mutex_t *mutex) { return (pthread_mutex_t **)&mutex->__data.__list.__next; }

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes) {
    *mutex = (pthread_mutex_t){0};
    if (!attributes) return 0;
    int type, robustness, sharing, protocol, ceiling;
    pthread_mutexattr_gettype(attributes, &type);
    pthread_mutexattr_getrobust(attributes, &robustness);
    pthread_mutexattr_getpshared(attributes, &sharing);
    pthread_mutexattr_getprotocol(attributes, &protocol);
    pthread_mutexattr_getprioceiling(attributes, &ceiling);
    mutex->__data.__kind = (type & TYPE_BITS) | (robustness == PTHREAD_MUTEX_ROBUST ? IS_ROBUST : 0) |
                           (sharing == PTHREAD_PROCESS_SHARED ? IS_SHARED : 0) |
                           (protocol == PTHREAD_PRIO_PROTECT ? HAS_CEILING | ceiling << CEILING_SHIFT : 0);
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) {
    if (*word_of(mutex) != FREE && !(mutex->__data.__kind & IS_ROBUST)) return EBUSY;
    mutex->__data.__kind = DESTROYED;
    return 0;
}

static void free_mutex(pthread_mutex_t *mutex) {
    /* Once it is free, another thread may destroy it. */
    bool is_shared = mutex->__data.__kind & IS_SHARED;
    mutex->__data.__owner = 0;
    if (atomic_exchange(word_of(mutex), FREE) == CONTENDED) futex_wake(word_of(mutex), 1, is_shared);
}

/* Nobody tells when a process dies with a mutex, so whoever wants it looks. */
static bool take_from_dead_process(pthread_mutex_t *mutex) {
    int owner = mutex->__data.__owner, kind = mutex->__data.__kind;
    if (!(kind & IS_ROBUST) || !(kind & IS_SHARED) || owner == 0) return false;
    if (owner % PID_COUNT == own_pid() || is_alive(owner % PID_COUNT)) return false;
    if (!atomic_compare_exchange_strong((_Atomic int *)&mutex->__data.__owner, &owner, 0)) return false;
    mutex->__data.__nusers = OWNER_DIED;
    return true;
}

static int wait_for_mutex(pthread_mutex_t *mutex, clockid_t clock, nanoseconds deadline) {
    if (deadline < 0) return EINVAL;
    int kind = mutex->__data.__kind;
    nanoseconds longest = (kind & IS_ROBUST) && (kind & IS_SHARED) ? 100 * MILLISECOND : NEVER;
    struct wait wait = begin_wait(UNINTERRUPTIBLE, clock, deadline);
    while (atomic_exchange(word_of(mutex), CONTENDED) != FREE && !take_from_dead_process(mutex)) {
        if (sleep_one_slice(&wait, word_of(mutex), CONTENDED, kind & IS_SHARED, longest) == -ETIMEDOUT) return ETIMEDOUT;
    }
    return 0;
}

static int become_owner(pthread_mutex_t *mutex, struct thread *self) {
    mutex->__data.__owner = self->id;
    mutex->__data.__count = 1;
    if (!(mutex->__data.__kind & IS_ROBUST)) return 0;
    if (mutex->__data.__nusers == NOT_RECOVERABLE) {
        free_mutex(mutex);
        return ENOTRECOVERABLE;
    }
    *next_robust(mutex) = self->robust_mutexes;
    self->robust_mutexes = mutex;
    if (mutex->__data.__nusers == CONSISTENT) return 0;
    mutex->__data.__nusers = BEING_RECOVERED;
    return EOWNERDEAD;
}

static int try_mutex(pthread_mutex_t *mutex, struct thread *self) {
    if (mutex->__data.__kind == DESTROYED) return EINVAL;
    int state = FREE;
    if (atomic_compare_exchange_strong(word_of(mutex), &state, HELD) || take_from_dead_process(mutex)) return become_owner(mutex, self);
    if (type_of(mutex) != PTHREAD_MUTEX_RECURSIVE || mutex->__data.__owner != self->id) return EBUSY;
    if (mutex->__data.__count == UINT_MAX) return EAGAIN;
    mutex->__data.__count++;
    return 0;
}

__attribute__((noinline)) int lock_mutex(pthread_mutex_t *mutex, clockid_t clock, nanoseconds deadline) {
    struct thread *self = current_thread();
    int outcome = try_mutex(mutex, self);
    if (outcome != EBUSY) return outcome;
    if (type_of(mutex) == PTHREAD_MUTEX_ERRORCHECK && mutex->__data.__owner == self->id) return EDEADLK;
    return wait_for_mutex(mutex, clock, deadline) ?: become_owner(mutex, self);
}

__attribute__((noinline)) static int unlock_mutex(pthread_mutex_t *mutex) {
    if (checks_owner(mutex)) {
        struct thread *self = current_thread();
        if (mutex->__data.__kind == DESTROYED) return EINVAL;
        if (mutex->__data.__owner != self->id) return EPERM;
        if (--mutex->__data.__count > 0) return 0;
        if (mutex->__data.__kind & IS_ROBUST) {
            pthread_mutex_t **link = &self->robust_mutexes;
            while (*link && *link != mutex) link = next_robust(*link);
            if (*link) *link = *next_robust(mutex);
            if (mutex->__data.__nusers == BEING_RECOVERED) mutex->__data.__nusers = NOT_RECOVERABLE;
        }
    }
    free_mutex(mutex);
    return 0;
}

void abandon_robust_mutexes(void) {
    struct thread *self = current_thread();
    while (self->robust_mutexes) {
        pthread_mutex_t *mutex = self->robust_mutexes;
        self->robust_mutexes = *next_robust(mutex);
        mutex->__data.__nusers = OWNER_DIED;
        free_mutex(mutex);
    }
}

/* A plain mutex of a process with one thread needs no atomic operation. Only a signal handler could
   come between, and it may not use mutexes. */
static bool is_uncontested(const pthread_mutex_t *mutex) { return mutex->__data.__kind == 0 && !has_had_threads; }

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (is_uncontested(mutex) && mutex->__data.__lock == FREE) {
        mutex->__data.__lock = HELD;
        return 0;
    }
    return lock_mutex(mutex, CLOCK_MONOTONIC, NEVER);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex) { return try_mutex(mutex, current_thread()); }

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (is_uncontested(mutex)) {
        mutex->__data.__lock = mutex->__data.__owner = FREE;
        return 0;
    }
    return unlock_mutex(mutex);
}

/* How glibc's condition variables give the mutex up and take it back. */
int __pthread_mutex_unlock_usercnt(pthread_mutex_t *mutex, int is_last_use) { return unlock_mutex(mutex); }

int __pthread_mutex_cond_lock(pthread_mutex_t *mutex) { return lock_mutex(mutex, CLOCK_MONOTONIC, NEVER); }

int pthread_mutex_consistent(pthread_mutex_t *mutex) {
    if (!(mutex->__data.__kind & IS_ROBUST) || mutex->__data.__nusers != BEING_RECOVERED) return EINVAL;
    mutex->__data.__nusers = CONSISTENT;
    return 0;
}

int pthread_mutex_getprioceiling(const pthread_mutex_t *mutex, int *ceiling) {
    if (!(mutex->__data.__kind & HAS_CEILING)) return EINVAL;
    *ceiling = mutex->__data.__kind >> CEILING_SHIFT;
    return 0;
}

int pthread_mutex_setprioceiling(pthread_mutex_t *mutex, int ceiling, int *earlier) {
    int kind = mutex->__data.__kind;
    if (!(kind & HAS_CEILING) || keep_scheduling(SCHED_FIFO, &(struct sched_param){ceiling}) == -EINVAL) return EINVAL;
    if (earlier) *earlier = kind >> CEILING_SHIFT;
    mutex->__data.__kind = (kind & ((1 << CEILING_SHIFT) - 1)) | ceiling << CEILING_SHIFT;
    return 0;
}
