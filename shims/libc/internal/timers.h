/* Timers. The host has one for each process, which ticks every 20 ms; all of ours share it. */
#pragma once
#include "thread.h"

/* The first ids are those of setitimer. */
enum { INTERVAL_TIMERS = 3, TIMER_COUNT = INTERVAL_TIMERS + 256 };

struct timer_setting {
    /* Zero if it is not armed. */
    nanoseconds value;
    nanoseconds interval;
};

BEGIN_PRIVATE
/* On the monotonic clock. */
extern _Atomic nanoseconds next_timer_check;

/* These need process_lock. */
void update_timers(void);
/* The same, if anything is due. */
void expire_timers(void);
/* process/limits.c: the first is for a new process or a new limit. The second returns when to look again. */
void watch_processor_limit(void);
nanoseconds keep_to_processor_limit(void);
/* From now on, a SIGALRM that no mail describes is a tick of the host's timer. */
void expect_host_alarms(void);
/* Whether such a SIGALRM was one. */
bool acknowledge_host_timer(void);
/* Called when a timer's signal is taken. Returns how many expiries it stands for besides. */
int settle_overruns(int timer);
void forget_timers(void);
void stop_host_timer(void);
/* Leaves the host's timer set for the alarm alone, which a program with another library gets. */
void prepare_timers_for_exec(void);

int create_timer(clockid_t clock, const struct sigevent *event);
int delete_timer(int timer);
/* Either pointer may be null. */
int set_timer(int timer, const struct timer_setting *wanted, bool is_absolute, struct timer_setting *earlier);
int timer_overruns(int timer);
/* Blocks until a SIGEV_THREAD timer expires, and gives its event. */
void take_thread_notification(struct sigevent *event);
END_PRIVATE
