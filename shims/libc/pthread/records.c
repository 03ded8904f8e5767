/* The threads of the process, and who each one is. */
#include "thread.h"

#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#include "memory.h"
#include "signals.h"

struct thread first_thread = {.state = THREAD_RUNNING};
struct thread *main_thread = &first_thread;
_Thread_local struct thread *secondary_thread;
library_lock process_lock;
_Atomic int running_threads = 1;
bool has_had_threads;

/* Records are never freed, so a stale pthread_t gives ESRCH rather than a trap. */
static struct thread *unused_records;
static struct thread_memory *retired_memory;

struct thread *new_thread_record(void) {
    acquire(&process_lock);
    struct thread *thread = unused_records;
    if (thread) unused_records = thread->next;
    release(&process_lock);
    return thread ? memset(thread, 0, sizeof *thread) : calloc(1, sizeof *thread);
}

void free_thread_record(struct thread *thread) {
    thread->state = THREAD_UNUSED;
    if (thread == main_thread) return;
    thread->next = unused_records;
    unused_records = thread;
}

struct thread *find_thread(pid_t id) {
    struct thread *thread = main_thread;
    while (thread && thread->id != id) thread = thread->next;
    return thread;
}

void end_thread(struct thread *self) {
    /* The record may be another thread's as soon as the lock is free. */
    static _Thread_local struct thread afterlife = {.deferrals = 2};
    acquire(&process_lock);
    self->mask = ~(signal_set)0;
    discard_signals_of(self);
    offer_pending_signals();
    if (self != main_thread) {
        struct thread *before = main_thread;
        while (before->next != self) before = before->next;
        before->next = self->next;
        self->memory->next = retired_memory;
        retired_memory = self->memory;
        secondary_thread = &afterlife;
    }
    self->state = THREAD_ENDED;
    if (self->is_detached) free_thread_record(self);
    futex_wake(&self->state, INT_MAX, false);
    if (--running_threads == 0) futex_wake(&running_threads, 1, false);
    release(&process_lock);
}

bool free_unwound_threads(void) {
    acquire(&process_lock);
    for (struct thread_memory **link = &retired_memory; *link;) {
        struct thread_memory memory = **link;
        if (*memory.last_word == memory.placeholder) {
            link = &(*link)->next;
        } else {
            *link = memory.next;
            unmap_memory(memory.start, memory.size);
        }
    }
    bool are_all_free = !retired_memory;
    release(&process_lock);
    return are_all_free;
}

void forget_all_threads_but(struct thread *forker) {
    /* Their stacks may hold what the child still uses. */
    for (struct thread *thread = main_thread; thread; thread = thread->next) thread->state = THREAD_UNUSED;
    main_thread = forker;
    main_thread->state = THREAD_RUNNING;
    main_thread->sleeps_on = NULL;
    main_thread->next = NULL;
    main_thread->id = own_pid();
    main_thread->robust_mutexes = NULL;
    main_thread->is_being_joined = false;
    retired_memory = NULL;
    forget_starting_threads();
    running_threads = 1;
    has_had_threads = false;
    introduce_thread_to_glibc();
}

/* How glibc describes members of its record of a thread to debuggers. */
extern const struct member {
    uint32_t bits, count, offset;
} _thread_db_pthread_tid, _thread_db_pthread_list;

void introduce_thread_to_glibc(void) {
    /* The place of this flag in the record's header is part of the i386 ABI. */
    enum { MULTIPLE_THREADS = 12 };
    char *record = glibc_thread_record();
    *(pid_t *)(record + _thread_db_pthread_tid.offset) = current_thread()->id;
    if (has_had_threads) *(int *)(record + MULTIPLE_THREADS) = true;
    /* glibc's fork takes the record off a list that Lind never put it on. */
    void **links = (void **)(record + _thread_db_pthread_list.offset);
    if (!links[0]) links[0] = links[1] = links;
}

extern pthread_attr_t __default_pthread_attr;

void set_default_thread_attributes(void) {
    pthread_attr_setstacksize(&__default_pthread_attr, MAIN_STACK_SIZE);
    pthread_attr_setguardsize(&__default_pthread_attr, PAGE);
}

pthread_t pthread_self(void) { return (pthread_t)current_thread(); }

thrd_t thrd_current(void) { return (thrd_t)current_thread(); }

int pthread_setname_np(pthread_t handle, const char *name) {
    struct thread *thread = (struct thread *)handle;
    if (strlen(name) >= sizeof thread->name) return ERANGE;
    strcpy(thread->name, name);
    return 0;
}

int pthread_getname_np(pthread_t handle, char *name, size_t size) {
    struct thread *thread = (struct thread *)handle;
    if (size < sizeof thread->name) return ERANGE;
    strlcpy(name, *thread->name ? thread->name : program_invocation_short_name, sizeof thread->name);
    return 0;
}


int pthread_getattr_np(pthread_t handle, pthread_attr_t *attributes) {
    struct thread *thread = (struct thread *)handle;
    pthread_attr_init(attributes);
    pthread_attr_setdetachstate(attributes, thread->is_detached ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE);
    pthread_attr_setguardsize(attributes, thread->guard_size);
    if (thread->stack) return pthread_attr_setstack(attributes, thread->stack, thread->stack_size);
    char *bottom = (char *)MAXIMUM(address_of(__stack_low), PAGE);
    return pthread_attr_setstack(attributes, bottom, __stack_high - bottom);
}
