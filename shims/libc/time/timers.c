#include "timers.h"

#include <sys/time.h>

#include "processes.h"
#include "runner.h"

struct timer {
    bool exists;
    clockid_t clock;
    int notification, signal, value;
    pid_t thread;
    void (*function)(union sigval);
    /* On its own clock; zero if it is not armed. */
    nanoseconds due;
    nanoseconds interval;
    bool awaits_thread;
    int overruns, settled_overruns;
};

static struct timer timers[TIMER_COUNT];
static int timers_in_use = INTERVAL_TIMERS;

_Atomic nanoseconds next_timer_check = NEVER;
/* A running timer that never goes off. The host starts a thread for one that was stopped, and ends
   that only if it finds the timer stopped at a tick. */
#define PARKED (NEVER - 1)
/* When the host's timer goes off. */
static nanoseconds host_timer_due = NEVER;
static bool has_used_host_timer;

static struct timer *find_timer(int id) {
    static const int interval_signals[] = {[ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    if (id < 0 || id >= TIMER_COUNT) return NULL;
    if (id < INTERVAL_TIMERS && !timers[id].exists) {
        clockid_t clock = id == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
        timers[id] = (struct timer){true, clock, SIGEV_SIGNAL, interval_signals[id]};
    }
    return timers[id].exists ? &timers[id] : NULL;
}

static void set_host_timer(nanoseconds value, nanoseconds interval) {
    /* The host takes the microseconds of a timeval for nanoseconds. */
    struct host_timespec setting[] = {{interval / SECOND, interval % SECOND}, {value / SECOND, value % SECOND}};
    host(HOST_SETITIMER, ITIMER_REAL, host_address(setting), 0);
}

void expect_host_alarms(void) {
    has_used_host_timer = true;
    claim_from_host(SIGNAL_BIT(SIGALRM));
}

/* The host's timer is left to run out even if nothing is due then: each start costs it a thread. */
static void schedule_check(nanoseconds wait) {
    nanoseconds due = deadline_after(wait);
    next_timer_check = due;
    if (due == NEVER && host_timer_due == PARKED) stop_host_timer();
    if (due >= host_timer_due) return;
    expect_host_alarms();
    host_timer_due = due;
    /* It repeats, since the main thread can miss a signal that comes just as it blocks. */
    set_host_timer(MAXIMUM(wait, 1), 100 * MILLISECOND);
}

void stop_host_timer(void) {
    if (host_timer_due == NEVER) return;
    set_host_timer(0, 0);
    forget_host_alarm();
    host_timer_due = NEVER;
}

bool acknowledge_host_timer(void) {
    /* The host can deliver a tick long after the timer was set anew or stopped. */
    if (host_timer_due == NEVER || read_clock(CLOCK_MONOTONIC) < host_timer_due) return has_used_host_timer;
    set_host_timer(INT_MAX * SECOND, 0);
    forget_host_alarm();
    host_timer_due = PARKED;
    next_timer_check = 0;
    return true;
}

static void notify(int id, struct timer *timer, int64_t expiries) {
    bool is_pending = timer->awaits_thread || (id >= INTERVAL_TIMERS && is_timer_signal_pending(id));
    timer->overruns = MINIMUM((is_pending ? timer->overruns + 1LL : 0) + expiries - 1, INT_MAX);
    if (is_pending || timer->notification == SIGEV_NONE) return;

    if (timer->notification == SIGEV_THREAD) {
        timer->awaits_thread = true;
        announce_event();
    } else if (id < INTERVAL_TIMERS) {
        queue_signal(NULL, (struct signal){timer->signal, SI_KERNEL});
    } else {
        struct thread *thread = timer->notification == SIGEV_THREAD_ID ? find_thread(timer->thread) : NULL;
        if (thread || timer->notification == SIGEV_SIGNAL) {
            queue_signal(thread, (struct signal){timer->signal, SI_TIMER, id, timer->value});
        }
    }
}

void update_timers(void) {
    nanoseconds for_runner = take_runner_signals(), for_limit = keep_to_processor_limit();
    nanoseconds soonest = MINIMUM(for_runner, for_limit);
    for (int id = 0; id < timers_in_use; id++) {
        struct timer *timer = &timers[id];
        if (timer->due == 0) continue;
        nanoseconds now = read_clock(timer->clock);
        if (now >= timer->due) {
            int64_t expiries = timer->interval ? 1 + (now - timer->due) / timer->interval : 1;
            timer->due = timer->interval ? add_times(timer->due, expiries * timer->interval) : 0;
            notify(id, timer, expiries);
            if (timer->due == 0) continue;
        }
        /* A processor clock hardly moves while we sleep, and a wait for it must not spin. */
        nanoseconds least = timer->clock == CLOCK_PROCESS_CPUTIME_ID ? MILLISECOND : 50 * MICROSECOND;
        soonest = MINIMUM(soonest, MAXIMUM(timer->due - now, least));
    }
    schedule_check(soonest);
}

void expire_timers(void) {
    if (next_timer_check != NEVER && read_clock(CLOCK_MONOTONIC) >= next_timer_check) update_timers();
}

int settle_overruns(int id) {
    struct timer *timer = find_timer(id);
    if (!timer) return 0;
    timer->settled_overruns = timer->overruns;
    timer->overruns = 0;
    return timer->settled_overruns;
}

void forget_timers(void) {
    memset(timers, 0, timers_in_use * sizeof *timers);
    timers_in_use = INTERVAL_TIMERS;
    next_timer_check = host_timer_due = NEVER;
}

void prepare_timers_for_exec(void) {
    const struct timer *alarm = &timers[ITIMER_REAL];
    inherited.alarm_due = alarm->due;
    inherited.alarm_interval = alarm->interval;
    stop_host_timer();
    if (alarm->due == 0) return;
    set_host_timer(MAXIMUM(alarm->due - read_clock(CLOCK_MONOTONIC), 1), alarm->interval);
    host_timer_due = alarm->due;
}

static bool is_valid_event(const struct sigevent *event) {
    switch (event->sigev_notify) {
    case SIGEV_NONE:
    case SIGEV_THREAD: return true;
    case SIGEV_SIGNAL: return is_signal(event->sigev_signo);
    case SIGEV_THREAD_ID: return is_signal(event->sigev_signo) && find_thread(thread_from_public(event->_sigev_un._tid));
    default: return false;
    }
}

int create_timer(clockid_t clock, const struct sigevent *event) {
    if (read_clock(clock) < 0) return -EINVAL;
    /* Any thread may be the one that looks at the timer, and can read only its own clock. */
    if (clock == CLOCK_THREAD_CPUTIME_ID) clock = CLOCK_PROCESS_CPUTIME_ID;

    acquire(&process_lock);
    int id = INTERVAL_TIMERS;
    while (id < TIMER_COUNT && timers[id].exists) id++;
    if (event && !is_valid_event(event)) {
        id = -EINVAL;
    } else if (id == TIMER_COUNT) {
        id = -EAGAIN;
    } else if (event) {
        timers[id] = (struct timer){true, clock, event->sigev_notify, event->sigev_signo, event->sigev_value.sival_int,
                                    thread_from_public(event->_sigev_un._tid), event->sigev_notify_function};
    } else {
        timers[id] = (struct timer){true, clock, SIGEV_SIGNAL, SIGALRM, id};
    }
    timers_in_use = MAXIMUM(timers_in_use, id + 1);
    release(&process_lock);
    return id;
}

int delete_timer(int id) {
    acquire(&process_lock);
    struct timer *timer = find_timer(id);
    if (timer) *timer = (struct timer){0};
    release(&process_lock);
    return timer ? 0 : -EINVAL;
}

int set_timer(int id, const struct timer_setting *wanted, bool is_absolute, struct timer_setting *earlier) {
    acquire(&process_lock);
    expire_timers();
    struct timer *timer = find_timer(id);
    nanoseconds now = timer ? read_clock(timer->clock) : 0;
    if (timer && earlier) *earlier = (struct timer_setting){timer->due ? MAXIMUM(timer->due - now, 1) : 0, timer->interval};
    if (timer && wanted) {
        timer->due = wanted->value == 0 || is_absolute ? wanted->value : add_times(now, wanted->value);
        timer->interval = wanted->value ? wanted->interval : 0;
        update_timers();
        /* A thread that sleeps keeps the time more exactly than the host. */
        if (current_thread() != main_thread) wake_thread(main_thread);
    }
    release(&process_lock);
    return timer ? 0 : -EINVAL;
}

int timer_overruns(int id) {
    acquire(&process_lock);
    struct timer *timer = find_timer(id);
    int overruns = timer ? timer->settled_overruns : -EINVAL;
    release(&process_lock);
    return overruns;
}

void take_thread_notification(struct sigevent *event) {
    struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    for (;;) {
        acquire(&process_lock);
        int events = process_events, id = 0;
        while (id < timers_in_use && !timers[id].awaits_thread) id++;
        bool is_found = id < timers_in_use;
        if (is_found) {
            timers[id].awaits_thread = false;
            settle_overruns(id);
            event->sigev_notify_function = timers[id].function;
            event->sigev_value.sival_int = timers[id].value;
        }
        release(&process_lock);
        if (is_found) return;
        wait_for_change(&wait, &process_events, events, false);
    }
}
