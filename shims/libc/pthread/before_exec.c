/* The host leaves the other threads running at exec, in memory that it may give to the new program.
   So they are held first, which can be undone, and ended once exec is as good as certain. */
#include "signals.h"

#include <setjmp.h>

enum { GO_ON, STAND_STILL, END };
static _Atomic int order, held_threads;

static int count_other_threads(void) { return running_threads - (main_thread->state == THREAD_RUNNING); }

static void give_order(int new_order) {
    order = new_order;
    futex_wake(&order, INT_MAX, false);
}

static bool wait_until(bool (*holds)(void)) {
    for (nanoseconds deadline = deadline_after(2 * SECOND); !holds();) {
        if (read_clock(CLOCK_MONOTONIC) > deadline) return false;
        futex_sleep(&order, order, MILLISECOND, false);
    }
    return true;
}

static bool are_all_held(void) { return held_threads >= count_other_threads(); }

static bool are_all_gone(void) { return count_other_threads() == 0 && free_unwound_threads(); }

bool hold_other_threads(void) {
    give_order(STAND_STILL);
    acquire(&process_lock);
    wake_all_threads();
    release(&process_lock);
    return wait_until(are_all_held);
}

void let_other_threads_go_on(void) { give_order(GO_ON); }

bool end_other_threads(void) {
    bool has_any = held_threads > 0;
    give_order(END);
    wait_until(are_all_gone);
    return has_any;
}

bool are_threads_ending(void) { return order == END; }

void stand_still_if_held(void) {
    struct thread *self = current_thread();
    /* Without an exit point it is ending by itself. */
    if (order == GO_ON || !self->exit_point) return;
    held_threads++;
    while (order == STAND_STILL) futex_sleep(&order, STAND_STILL, NEVER, false);
    held_threads--;
    if (order == END) longjmp(self->exit_point, 1);
}
