#include "timers.h"

#include <stdlib.h>
#include <unistd.h>

#include "signals.h"

static void *run_notification(void *argument) {
    struct sigevent event = *(struct sigevent *)argument;
    free(argument);
    event.sigev_notify_function(event.sigev_value);
    return NULL;
}

static int start_detached(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, routine, argument);
    if (!error) pthread_detach(thread);
    return error;
}

/* Timers expire inside the host's handler, where no thread can be started. */
static void *start_notifications(void *unused) {
    for (;;) {
        struct sigevent event;
        take_thread_notification(&event);
        struct sigevent *copy = malloc(sizeof event);
        if (copy) *copy = event;
        if (copy && start_detached(run_notification, copy) != 0) free(copy);
    }
}

static int ensure_notifier(void) {
    /* The process that has it; a child of fork does not. */
    static _Atomic pid_t owner;
    if (atomic_exchange(&owner, own_pid()) == own_pid()) return 0;
    signal_set mask = current_thread()->mask;
    set_signal_mask(~(signal_set)0);
    int error = start_detached(start_notifications, NULL);
    set_signal_mask(mask);
    if (error) owner = 0;
    return -error;
}

int timer_create(clockid_t clock, struct sigevent *event, timer_t *created) {
    int id = event && event->sigev_notify == SIGEV_THREAD ? ensure_notifier() : 0;
    if (id == 0) id = create_timer(clock, event);
    if (id < 0) return with_errno(id);
    *created = (timer_t)id;
    return 0;
}

int timer_delete(timer_t timer) { return with_errno((int)timer < INTERVAL_TIMERS ? -EINVAL : delete_timer((int)timer)); }

int timer_getoverrun(timer_t timer) {
    return with_errno((int)timer < INTERVAL_TIMERS ? -EINVAL : timer_overruns((int)timer));
}
