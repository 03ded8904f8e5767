/* The signals that are pending, and which thread gets each. */
#include "signals.h"

#include "events.h"
#include "processes.h"
#include "timers.h"

struct signal_action signal_actions[LAST_SIGNAL + 1];
_Atomic int process_events;
_Atomic int is_process_stopped;

/* Oldest first. The extra room is for ordinary signals, which are never refused. */
static struct {
    struct thread *thread;
    struct signal signal;
} queue[2 * SIGNAL_QUEUE_SIZE];
static unsigned queue_length;

void announce_event(void) {
    process_events++;
    if (has_had_threads) futex_wake(&process_events, INT_MAX, false);
}

void wake_thread(struct thread *thread) {
    thread->attention = 1;
    if (thread == current_thread()) return;
    if (thread == main_thread) return (void)is_alive(own_pid());
    /* It may have looked at the flag, and not be asleep yet. */
    for (_Atomic int *word; (word = atomic_load(&thread->sleeps_on)) && thread->attention; host(HOST_SCHED_YIELD)) {
        futex_wake(word, INT_MAX, thread->sleeps_on_shared);
    }
}

static void remove_entry(unsigned index) {
    queue_length--;
    memmove(&queue[index], &queue[index + 1], (queue_length - index) * sizeof *queue);
    update_signal_files();
}

void discard_signals(signal_set signals) {
    for (unsigned index = queue_length; index-- > 0;) {
        if (signals & SIGNAL_BIT(queue[index].signal.number)) remove_entry(index);
    }
}

void discard_signals_of(struct thread *thread) {
    for (unsigned index = queue_length; index-- > 0;) {
        if (queue[index].thread == thread) remove_entry(index);
    }
}

static bool is_for(unsigned index, struct thread *thread) { return !queue[index].thread || queue[index].thread == thread; }

signal_set pending_signals(struct thread *thread) {
    signal_set pending = 0;
    for (unsigned index = 0; index < queue_length; index++) {
        if (is_for(index, thread)) pending |= SIGNAL_BIT(queue[index].signal.number);
    }
    return pending;
}

signal_set all_pending_signals(void) {
    signal_set pending = 0;
    for (unsigned index = 0; index < queue_length; index++) pending |= SIGNAL_BIT(queue[index].signal.number);
    return pending;
}

bool is_timer_signal_pending(int timer) {
    for (unsigned index = 0; index < queue_length; index++) {
        if (queue[index].signal.code == SI_TIMER && queue[index].signal.sender == timer) return true;
    }
    return false;
}

signal_set ignored_signals(void) {
    signal_set ignored = 0;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (signal_actions[number].handler == SIG_IGN) ignored |= SIGNAL_BIT(number);
    }
    return ignored;
}

/* A thread that waits for the signal comes first. Then the main thread, which alone can be
   interrupted anywhere, and then one that is asleep in the library. */
static struct thread *choose_taker(struct thread *wanted, int number) {
    struct thread *chosen = NULL;
    for (struct thread *thread = main_thread; thread; thread = thread->next) {
        if (wanted && thread != wanted) continue;
        if (thread->awaited & SIGNAL_BIT(number)) return thread;
        if (thread->mask & SIGNAL_BIT(number)) continue;
        if (!chosen || (chosen != main_thread && (thread->sleeps_on || thread == current_thread()))) chosen = thread;
    }
    return chosen;
}

void offer_pending_signals(void) {
    for (unsigned index = 0; index < queue_length; index++) {
        struct thread *taker = choose_taker(queue[index].thread, queue[index].signal.number);
        if (taker && !taker->attention) wake_thread(taker);
    }
}

static void continue_process(void) {
    discard_signals(STOPPING);
    if (!atomic_exchange(&is_process_stopped, false)) return;
    futex_wake(&is_process_stopped, INT_MAX, false);
    report_to_parent(__W_CONTINUED);
}

static bool merges_with_pending(struct thread *thread, struct signal signal) {
    if (signal.number > LAST_HOST_SIGNAL || signal.code == SI_TIMER) return false;
    for (unsigned index = 0; index < queue_length; index++) {
        if (queue[index].thread == thread && queue[index].signal.number == signal.number) return true;
    }
    return false;
}

int queue_signal(struct thread *thread, struct signal signal) {
    signal_set bit = SIGNAL_BIT(signal.number);
    if (signal.number == SIGCONT) continue_process();
    if (bit & STOPPING) discard_signals(SIGNAL_BIT(SIGCONT));

    struct thread *taker = choose_taker(thread, signal.number);
    void (*handler)(int) = signal_actions[signal.number].handler;
    bool acts_now = taker && !(taker->awaited & bit);
    if (acts_now && (handler == SIG_IGN || (handler == SIG_DFL && (bit & IGNORED_BY_DEFAULT)))) return 0;
    /* The chosen thread may be computing, where it would never notice. */
    bool is_fatal = acts_now && handler == SIG_DFL && !(bit & STOPPING);
    if (signal.number == SIGKILL || (is_fatal && !is_process_stopped)) die_by_signal(signal.number);

    if (merges_with_pending(thread, signal)) return 0;
    bool may_be_refused = signal.number > LAST_HOST_SIGNAL && signal.code != SI_TIMER;
    if (queue_length >= (may_be_refused ? current_limit(RLIMIT_SIGPENDING) : COUNT_OF(queue))) return -EAGAIN;
    queue[queue_length].thread = thread;
    queue[queue_length++].signal = signal;
    update_signal_files();
    announce_event();
    if (taker) wake_thread(taker);
    return 0;
}

bool take_signal(struct thread *thread, signal_set wanted, struct signal *taken) {
    signal_set available = pending_signals(thread) & wanted;
    if (!available) return false;
    int lowest = __builtin_ctzll(available) + 1;
    unsigned index = 0;
    while (!is_for(index, thread) || queue[index].signal.number != lowest) index++;
    *taken = queue[index].signal;
    remove_entry(index);
    if (taken->code == SI_TIMER) taken->overruns = settle_overruns(taken->sender);
    return true;
}

void describe_signal(struct signal signal, siginfo_t *info) {
    *info = (siginfo_t){.si_signo = signal.number, .si_code = signal.code};
    if (signal.code == SI_TIMER) {
        info->si_timerid = signal.sender;
        info->si_overrun = signal.overruns;
    } else {
        info->si_pid = to_public(signal.sender);
        info->si_uid = host(HOST_GETUID);
    }
    if (signal.number == SIGCHLD && signal.code > 0) {
        info->si_status = signal.value;
    } else {
        info->si_value.sival_int = signal.value;
    }
}
