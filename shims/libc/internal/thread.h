/* The library's record of a thread. A pthread_t points to one. */
#pragma once
#include "wait.h"

#include <pthread.h>
#include <signal.h>

/* Bit n - 1 stands for signal n. */
typedef uint64_t signal_set;

enum thread_state { THREAD_UNUSED, THREAD_RUNNING, THREAD_ENDED };

/* The header of a buffer that a stack unwinds into. */
struct unwinding {
    char *position, *end;
};

struct thread {
    /* Set when the thread should call handle_signals. */
    _Atomic int attention;
    /* While this is above zero, signals are only noted. */
    volatile int deferrals;
    _Atomic(_Atomic int *) sleeps_on;
    bool sleeps_on_shared;
    unsigned looks_at_signals, handlers_run, handlers_without_restart;
    _Atomic signal_set mask;
    /* What it waits for in sigwait. */
    signal_set awaited;
    stack_t signal_stack;

    /* Unique among all processes: the process's id plus a multiple of PID_COUNT. */
    pid_t id;
    _Atomic int state;
    bool is_detached, is_being_joined;
    /* In the list of running threads, or of unused records. */
    struct thread *next;
    void *(*routine)(void *);
    void *argument, *result;
    char name[16];

    _Atomic bool is_cancel_requested;
    bool is_cancel_disabled, is_cancel_asynchronous, is_exiting;
    struct _pthread_cleanup_buffer *cleanups;
    /* Where pthread_exit jumps to. */
    struct __jmp_buf_tag *exit_point;
    pthread_mutex_t *robust_mutexes;

    char *stack;
    size_t stack_size, guard_size;
    bool has_users_stack;
    struct thread_memory *memory;

    /* While it has unwound itself to fork: where its frames are, and what else the main thread needs. */
    struct unwinding frames;
    struct thread_fork *fork;
};

/* The mapping of a thread, which outlives it until the host has unwound it. */
struct thread_memory {
    char *start;
    size_t size;
    /* The last word that the unwinding writes, and what it holds until then. */
    volatile uint32_t *last_word;
    uint32_t placeholder;
    struct thread_memory *next;
};

enum { MAIN_STACK_SIZE = 8 << 20 };
/* The ends of the main thread's stack. */
extern char __stack_low[], __stack_high[];

char *glibc_thread_record(void) ORIGINAL(pthread_self);

BEGIN_PRIVATE
extern struct thread first_thread;
/* The one that the host gives signals to: the first, or in a child of fork the one that forked. */
extern struct thread *main_thread;
/* Null in the first thread, which may call us before anything is set up. */
extern _Thread_local struct thread *secondary_thread;
/* Guards the list that starts at main_thread, and all signal and timer state. */
extern library_lock process_lock;
extern _Atomic int running_threads;
extern bool has_had_threads;

static inline struct thread *current_thread(void) { return secondary_thread ? secondary_thread : &first_thread; }

/* Tells the parts of glibc that stay, such as rwlocks and malloc, who this thread is. */
void introduce_thread_to_glibc(void);
void set_default_thread_attributes(void);
/* In a child of fork. */
void forget_all_threads_but(struct thread *forker);
/* With process_lock. */
struct thread *find_thread(pid_t id);

void exit_if_cancelled(void);
_Noreturn void exit_thread(void *result);
/* Runs the thread's routine and its destructors. */
void run_thread(struct thread *self);
void run_key_destructors(void);
void abandon_robust_mutexes(void);

struct thread *new_thread_record(void);
/* With process_lock. */
void free_thread_record(struct thread *thread);

/* Before the process ends. No thread starts afterwards. */
void await_starting_threads(void);
void forget_starting_threads(void);
void end_thread(struct thread *self);
/* Returns whether no ended thread is left that the host has yet to unwind. */
bool free_unwound_threads(void);
int join_thread(pthread_t handle, void **result, clockid_t clock, nanoseconds deadline);

/* pthread/before_exec.c */
/* Makes them stand still at their next wait in the library. Returns false if one only computes. */
bool hold_other_threads(void);
void let_other_threads_go_on(void);
/* Those that are held end, and run nothing more of the program's. Returns whether there were any. */
bool end_other_threads(void);
bool are_threads_ending(void);
void stand_still_if_held(void);

int lock_mutex(pthread_mutex_t *mutex, clockid_t clock, nanoseconds deadline);
END_PRIVATE
