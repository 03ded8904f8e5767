/* Actions, masks, queues and timers. */
#include "check.h"

#include <setjmp.h>
#include <sys/select.h>
#include <sys/time.h>

static volatile int calls;
static siginfo_t last;
static volatile pthread_t handling_thread;

static void record(int number, siginfo_t *info, void *context) {
    last = *info;
    handling_thread = pthread_self();
    calls++;
}

static void catch_with(int number, int flags) {
    calls = 0;
    CHECK(sigaction(number, &(struct sigaction){.sa_sigaction = record, .sa_flags = SA_SIGINFO | flags}, NULL) == 0);
}

static void queue_to_parent(void) { sigqueue(getppid(), SIGUSR1, (union sigval){.sival_int = 42}); }

static void siginfo_and_reset(void) {
    catch_with(SIGUSR1, SA_RESTART);
    CHECK(kill(getpid(), SIGUSR1) == 0 && calls == 1 && last.si_code == SI_USER && last.si_pid == getpid());
    pid_t child = start_child(queue_to_parent);
    status_of(child);
    CHECK(calls == 2 && last.si_code == SI_QUEUE && last.si_pid == child && last.si_value.sival_int == 42);

    struct sigaction now;
    catch_with(SIGUSR1, SA_RESETHAND);
    CHECK(raise(SIGUSR1) == 0 && calls == 1 && sigaction(SIGUSR1, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
}

static void masks_and_queues(void) {
    sigset_t pending;
    const int numbers[] = {SIGUSR1, SIGRTMIN};
    for (int index = 0; index < 2; index++) {
        catch_with(numbers[index], 0);
        change_mask(SIG_BLOCK, numbers[index]);
        for (int value = 1; value <= 3; value++) sigqueue(getpid(), numbers[index], (union sigval){.sival_int = value});
        CHECK(calls == 0 && sigpending(&pending) == 0 && sigismember(&pending, numbers[index]));
        change_mask(SIG_UNBLOCK, numbers[index]);
        CHECK(calls == (index ? 3 : 1) && last.si_value.sival_int == calls);
    }
}

static int ends[2];

static void signal_then_write(void) {
    for (int round = 0; round < 10; round++) {
        sleep_ms(10);
        kill(getppid(), SIGUSR1);
    }
    CHECK(write(ends[1], "x", 1) == 1);
}

static void restart_or_interrupt(void) {
    char byte;
    CHECK(pipe(ends) == 0);
    catch_with(SIGUSR1, SA_RESTART);
    pid_t child = start_child(signal_then_write);
    CHECK(read(ends[0], &byte, 1) == 1 && calls > 0);
    status_of(child);

    catch_with(SIGUSR1, 0);
    child = start_child(signal_then_write);
    FAILS_WITH(EINTR, read(ends[0], &byte, 1));
    signal(SIGUSR1, SIG_IGN);
    CHECK(read(ends[0], &byte, 1) == 1);
    status_of(child);
}

static void signal_parent_and_drain(void) {
    static char bytes[1 << 16];
    for (int total = 0; total < 1 << 20; total += read(ends[0], bytes, sizeof bytes)) kill(getppid(), SIGUSR1);
}

static void ignored_signal_leaves_a_write_whole(void) {
    static char bytes[1 << 20];
    pid_t child = start_child(signal_parent_and_drain);
    CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    status_of(child);
}

static void waiting_for_signals(void) {
    sigset_t set = set_of(SIGUSR1), none;
    siginfo_t info;
    sigemptyset(&none);
    catch_with(SIGUSR1, 0);
    change_mask(SIG_BLOCK, SIGUSR1);
    FAILS_WITH(EAGAIN, sigtimedwait(&set, &info, &(struct timespec){0, 1000000}));
    pid_t child = start_child(queue_to_parent);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && info.si_pid == child && calls == 0);
    status_of(child);

    raise(SIGUSR1);
    FAILS_WITH(EINTR, sigsuspend(&none));
    raise(SIGUSR1);
    FAILS_WITH(EINTR, pselect(0, NULL, NULL, NULL, NULL, &none));
    raise(SIGUSR1);
    CHECK(calls == 2);
    change_mask(SIG_UNBLOCK, SIGUSR1);
}

static void *wait_for_handler(void *unused) {
    change_mask(SIG_UNBLOCK, SIGUSR1);
    while (calls == 0) sleep_ms(1);
    return NULL;
}

static void *take_with_sigwait(void *unused) {
    int number = 0;
    sigset_t set = set_of(SIGUSR1);
    sigwait(&set, &number);
    return (void *)(intptr_t)number;
}

static void threads_have_their_own_masks(void) {
    change_mask(SIG_BLOCK, SIGUSR1);
    for (int is_directed = 0; is_directed < 2; is_directed++) {
        catch_with(SIGUSR1, 0);
        pthread_t thread = start_thread(wait_for_handler, NULL);
        is_directed ? pthread_kill(thread, SIGUSR1) : kill(getpid(), SIGUSR1);
        result_of(thread);
        CHECK(pthread_equal(handling_thread, thread));
    }
    pthread_t thread = start_thread(take_with_sigwait, NULL);
    in_child(queue_to_parent);
    CHECK((intptr_t)result_of(thread) == SIGUSR1);
    change_mask(SIG_UNBLOCK, SIGUSR1);
}

static char alternate[1 << 16];

static void check_on_alternate(int number) {
    char local, *volatile address = &local;
    calls = address > alternate && address < alternate + sizeof alternate;
}

static void alternate_stack(void) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = check_on_alternate, .sa_flags = SA_ONSTACK}, NULL);
    calls = 0;
    CHECK(raise(SIGUSR2) == 0 && calls == 1);
}

static void without_parameters() { calls++; }

static void handler_of_another_type(void) {
    calls = 0;
    signal(SIGUSR2, (void (*)(int))without_parameters);
    CHECK(raise(SIGUSR2) == 0 && calls == 1);
}

static volatile pid_t forked;

static void fork_in_handler(int number) { forked = fork(); }

static void mask_returns_after_a_fork_in_a_handler(void) {
    sigset_t mask;
    signal(SIGALRM, fork_in_handler);
    for (int round = 0; round < 3; round++) {
        forked = -1;
        ualarm(1000, 0);
        while (forked == -1) {}
        sigprocmask(SIG_BLOCK, NULL, &mask);
        if (forked == 0) _exit(sigismember(&mask, SIGALRM));
        CHECK(!sigismember(&mask, SIGALRM) && status_of(forked) == 0);
    }
}

static void interval_timers(void) {
    struct itimerval left;
    catch_with(SIGALRM, 0);
    CHECK(alarm(100) == 0 && alarm(0) == 100);
    long long start = now_ms();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 30000}, {0, 30000}}, NULL);
    while (calls < 3) pause();
    CHECK(now_ms() - start >= 90 && setitimer(ITIMER_REAL, &(struct itimerval){0}, &left) == 0 && left.it_interval.tv_usec == 30000);

    catch_with(SIGPROF, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 10000}}, NULL);
    while (calls == 0) {}
}

static void count_in_thread(union sigval value) { calls += value.sival_int; }

static void posix_timers(void) {
    timer_t timer;
    siginfo_t info;
    sigset_t set = set_of(SIGRTMIN);
    change_mask(SIG_BLOCK, SIGRTMIN);
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN, .sigev_value.sival_int = 9}, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 10000000}, {0, 10000000}}, NULL);
    sleep_ms(100);
    CHECK(sigwaitinfo(&set, &info) == SIGRTMIN && info.si_code == SI_TIMER && info.si_value.sival_int == 9);
    CHECK(timer_getoverrun(timer) >= 7 && timer_delete(timer) == 0);

    calls = 0;
    struct sigevent in_thread = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = count_in_thread, .sigev_value.sival_int = 5};
    CHECK(timer_create(CLOCK_REALTIME, &in_thread, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL);
    while (calls != 5) sleep_ms(1);
}

static void raise_real_time(void) {
    signal(SIGRTMIN + 1, SIG_DFL);
    raise(SIGRTMIN + 1);
}

static void abort_past_handler(void) {
    catch_with(SIGABRT, 0);
    abort();
}

static void write_without_reader(void) {
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    signal(SIGPIPE, SIG_IGN);
    FAILS_WITH(EPIPE, write(ends[1], "x", 1));
    signal(SIGPIPE, SIG_DFL);
    CHECK(write(ends[1], "x", 1) == 2);
}

static void deaths(void) {
    CHECK(died_of(in_child(raise_real_time)) == SIGRTMIN + 1);
    CHECK(died_of(in_child(abort_past_handler)) == SIGABRT);
    CHECK(died_of(in_child(write_without_reader)) == SIGPIPE);
}

static void do_nothing(int number) {}

static void flood_parent(void) {
    for (int round = 0; round < 20000; round++) kill(getppid(), SIGUSR2);
}

static void a_flood_of_signals_does_not_nest(void) {
    signal(SIGUSR2, do_nothing);
    CHECK(in_child(flood_parent) == 0);
}

static void own_group_exists(void) { CHECK(killpg(getpgrp(), 0) == 0); }

static void blocked_timer_counts_overruns(void) {
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG}, &timer) == 0);
    change_mask(SIG_BLOCK, SIGURG);
    timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
    sleep_ms(50);
    sigset_t set = set_of(SIGURG);
    siginfo_t info;
    CHECK(sigwaitinfo(&set, &info) == SIGURG && info.si_overrun >= 40 && timer_getoverrun(timer) == info.si_overrun);
    timer_delete(timer);
}

int main(void) {
    RUN(siginfo_and_reset);
    RUN(masks_and_queues);
    RUN(restart_or_interrupt);
    RUN(ignored_signal_leaves_a_write_whole);
    RUN(waiting_for_signals);
    RUN(alternate_stack);
    RUN(handler_of_another_type);
    RUN(mask_returns_after_a_fork_in_a_handler);
    RUN(interval_timers);
    RUN(deaths);
    RUN(threads_have_their_own_masks);
    RUN(posix_timers);
    RUN(a_flood_of_signals_does_not_nest);
    RUN(own_group_exists);
    RUN(blocked_timer_counts_overruns);
}
