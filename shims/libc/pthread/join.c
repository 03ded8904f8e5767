#include "thread.h"

#include <threads.h>

static void give_up_joining(void *thread) { ((struct thread *)thread)->is_being_joined = false; }

/* The answer for a detached thread must not depend on whether it has ended yet. */
static int check_joinable(const struct thread *thread) {
    if (thread->is_detached) return EINVAL;
    return thread->state == THREAD_UNUSED ? ESRCH : 0;
}

static int claim_thread(struct thread *thread) {
    acquire(&process_lock);
    int error = check_joinable(thread) ?: thread->is_being_joined ? EINVAL : 0;
    if (!error) thread->is_being_joined = true;
    release(&process_lock);
    return error;
}

int join_thread(pthread_t handle, void **result, clockid_t clock, nanoseconds deadline) {
    struct thread *thread = (struct thread *)handle;
    if (thread == current_thread()) return EDEADLK;
    struct wait wait = begin_wait(CANCELLABLE, clock, deadline);
    int error = claim_thread(thread);
    if (error) return error;

    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, give_up_joining, thread);
    while (!error && thread->state == THREAD_RUNNING) error = -wait_for_change(&wait, &thread->state, THREAD_RUNNING, false);
    _pthread_cleanup_pop(&cleanup, error != 0);
    if (error) return error;

    if (result) *result = thread->result;
    /* The caller may free a stack of its own at once, and the host has yet to unwind into it. */
    while (!free_unwound_threads() && thread->has_users_stack) host(HOST_SCHED_YIELD);
    acquire(&process_lock);
    free_thread_record(thread);
    release(&process_lock);
    return 0;
}

int pthread_join(pthread_t thread, void **result) { return join_thread(thread, result, CLOCK_MONOTONIC, NEVER); }

int pthread_tryjoin_np(pthread_t thread, void **result) {
    return ((struct thread *)thread)->state == THREAD_RUNNING ? EBUSY : join_thread(thread, result, CLOCK_MONOTONIC, NEVER);
}

int thrd_join(thrd_t thread, int *result) {
    void *value;
    if (join_thread(thread, &value, CLOCK_MONOTONIC, NEVER) != 0) return thrd_error;
    if (result) *result = (intptr_t)value;
    return thrd_success;
}

int pthread_detach(pthread_t handle) {
    struct thread *thread = (struct thread *)handle;
    acquire(&process_lock);
    int error = check_joinable(thread);
    if (!error && !thread->is_being_joined) {
        thread->is_detached = true;
        if (thread->state == THREAD_ENDED) free_thread_record(thread);
    }
    release(&process_lock);
    return error;
}
