#include "thread.h"

#include "signals.h"

void exit_if_cancelled(void) {
    struct thread *self = current_thread();
    if (self->is_cancel_requested && !self->is_cancel_disabled && self->deferrals == 0) exit_thread(PTHREAD_CANCELED);
}

int pthread_cancel(pthread_t handle) {
    struct thread *thread = (struct thread *)handle;
    acquire(&process_lock);
    int state = thread->state;
    if (state == THREAD_RUNNING) {
        thread->is_cancel_requested = true;
        wake_thread(thread);
    }
    release(&process_lock);
    return state == THREAD_UNUSED ? ESRCH : 0;
}

void pthread_testcancel(void) {
    handle_signals();
    exit_if_cancelled();
}

int pthread_setcancelstate(int state, int *earlier) {
    struct thread *self = current_thread();
    if (state != PTHREAD_CANCEL_ENABLE && state != PTHREAD_CANCEL_DISABLE) return EINVAL;
    if (earlier) *earlier = self->is_cancel_disabled ? PTHREAD_CANCEL_DISABLE : PTHREAD_CANCEL_ENABLE;
    self->is_cancel_disabled = state == PTHREAD_CANCEL_DISABLE;
    if (self->is_cancel_asynchronous) exit_if_cancelled();
    return 0;
}

int pthread_setcanceltype(int type, int *earlier) {
    struct thread *self = current_thread();
    if (type != PTHREAD_CANCEL_DEFERRED && type != PTHREAD_CANCEL_ASYNCHRONOUS) return EINVAL;
    if (earlier) *earlier = self->is_cancel_asynchronous ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED;
    self->is_cancel_asynchronous = type == PTHREAD_CANCEL_ASYNCHRONOUS;
    if (self->is_cancel_asynchronous) exit_if_cancelled();
    return 0;
}
