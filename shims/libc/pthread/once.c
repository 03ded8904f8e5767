#include "program.h"
#include "thread.h"

/* While the routine runs, the word holds the id of the process, so that a child of fork starts over. */
enum { NOT_RUN = 0, DONE = -1 };

static void finish(_Atomic int *once, int state) {
    *once = state;
    if (has_had_threads) futex_wake(once, INT_MAX, false);
}

static void start_over(void *once) { finish(once, NOT_RUN); }

int pthread_once(pthread_once_t *control, void (*routine)(void)) {
    _Atomic int *once = (_Atomic int *)control;
    for (int state; (state = *once) != DONE;) {
        if (state == own_pid()) {
            struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
            wait_for_change(&wait, once, state, false);
        } else if (atomic_compare_exchange_strong(once, &state, own_pid())) {
            struct _pthread_cleanup_buffer cleanup;
            _pthread_cleanup_push(&cleanup, start_over, once);
            call_procedure(routine);
            _pthread_cleanup_pop(&cleanup, false);
            finish(once, DONE);
        }
    }
    return 0;
}
