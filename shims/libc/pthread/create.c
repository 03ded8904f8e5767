/* Starting a thread.

   The host unwinds the creating thread, copies its frames to the bottom of the new stack, and
   rewinds them there. It takes thread-local storage from the top, and leaves the stack pointer
   wherever the creator's depth puts it. So a thread's mapping is laid out as

       guard | room for unwinding | stack | thread-local storage | struct thread_memory

   and the thread moves to its stack before it uses any. */
#include "thread.h"

#include <locale.h>
#include <resolv.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <threads.h>

#include "memory.h"
#include "processes.h"

enum {
    /* Twice the engine's own stack. docs/limits.md says what a deeper one means. */
    LARGEST_UNWOUND_STACK = 1 << 20,
    UNWINDING_ROOM = 64 << 10,
    /* With 8 MiB each, a few hundred threads would fill the address space. */
    THREADS_WITH_FULL_STACK = 128,
    REDUCED_STACK_SIZE = 1 << 20,
    LARGEST_THREAD_LOCALS = 256 << 20,
    THREAD_LOCALS_ALIGNMENT = 64,
};


/* Of all modules together. Only the first thread can find it out. */
static _Atomic int thread_locals_size;

/* The host knows of a thread only once that runs. If its process ends before, the host hangs or aborts. */
static _Atomic int starting_threads;
static _Atomic bool is_ending;

void await_starting_threads(void) {
    is_ending = true;
    for (int count; (count = starting_threads) > 0;) futex_sleep(&starting_threads, count, MILLISECOND, false);
}

void forget_starting_threads(void) { starting_threads = is_ending = 0; }

static void count_as_starting(void) {
    starting_threads++;
    if (!is_ending) return;
    starting_threads--;
    for (_Atomic int nothing = 0;;) futex_sleep(&nothing, 0, SECOND, false);
}

/* What a new thread starts from; it must not lie on the creator's stack. */
struct launch {
    struct thread_memory memory;
    struct host_clone request;
    int host_id;
    struct thread *thread;
};

_Static_assert(sizeof(struct launch) <= 4 * THREAD_LOCALS_ALIGNMENT, "it must fit above the thread-local storage");

static int choose_stack(struct thread *thread, const pthread_attr_t *attributes) {
    void *users_stack;
    size_t given_size;
    pthread_attr_getstack(attributes, &users_stack, &given_size);
    pthread_attr_getstacksize(attributes, &thread->stack_size);
    pthread_attr_getguardsize(attributes, &thread->guard_size);
    thread->has_users_stack = (uintptr_t)users_stack + given_size != 0;
    if (thread->has_users_stack) {
        thread->stack = (char *)users_stack + given_size - thread->stack_size;
        thread->guard_size = 0;
    } else if (thread->stack_size == MAIN_STACK_SIZE && running_threads > THREADS_WITH_FULL_STACK) {
        thread->stack_size = REDUCED_STACK_SIZE;
    }
    return thread->stack_size > INT_MAX || thread->guard_size > INT_MAX ? EAGAIN : 0;
}

static struct launch *map_thread(struct thread *thread) {
    size_t own_stack = thread->has_users_stack ? 0 : round_to_pages(thread->stack_size);
    size_t guard = round_to_pages(thread->guard_size);
    size_t below_locals = UNWINDING_ROOM + MAXIMUM(own_stack, LARGEST_UNWOUND_STACK);
    size_t locals = thread_locals_size ? thread_locals_size : LARGEST_THREAD_LOCALS;
    uint64_t size = round_to_pages((uint64_t)guard + below_locals + locals + 4 * THREAD_LOCALS_ALIGNMENT);
    char *start = size <= SIZE_MAX ? allocate_pages(size) : NULL;
    if (!start) return NULL;
    if (guard > 0) protect_memory(start, guard, PROT_NONE);

    char *bottom = start + guard;
    if (!thread->has_users_stack) thread->stack = bottom + below_locals - thread->stack_size;
    /* Unwinding goes from the bottom up to the stack pointer, so the bottom must be the lower. */
    if (thread->stack < bottom) bottom = __builtin_align_up(thread->stack, 16);
    struct launch *launch = (struct launch *)(start + size - 4 * THREAD_LOCALS_ALIGNMENT);
    *launch = (struct launch){.memory = {start, size}, .thread = thread};
    launch->request = (struct host_clone){.flags = CLONE_VM,
                                          .child_id = host_address(&launch->host_id),
                                          .stack_top = (uintptr_t)launch,
                                          .stack_size = (char *)launch - bottom};
    thread->memory = &launch->memory;
    return launch;
}

/* The host set the stack pointer as far below the storage as the main thread's was below its top. */
static void measure_thread_locals(struct launch *launch, char *from_host, char *of_creator) {
    size_t size = (char *)launch - from_host - (__stack_high - of_creator);
    if (size > LARGEST_THREAD_LOCALS) abort();
    char *unused_end = __builtin_align_down((char *)launch - size, PAGE);
    char *unused = __builtin_align_up((char *)launch - LARGEST_THREAD_LOCALS, PAGE);
    /* Protected pages cost a fork nothing. */
    if (unused < unused_end) protect_memory(unused, unused_end - unused, PROT_NONE);
    thread_locals_size = __builtin_align_up(size, THREAD_LOCALS_ALIGNMENT);
    futex_wake(&thread_locals_size, 1, false);
}

/* glibc's own is out of reach: wasm-ld -r refuses a thread-local variable that is not defined. */
#undef _res
extern struct __res_state _res;
_Thread_local struct __res_state *__resp = &_res;
extern _Thread_local struct __res_state *__libc_resp __attribute__((alias("__resp")));

__attribute__((noinline)) static void live(struct launch *launch, char *from_host, char *of_creator) {
    struct thread *self = secondary_thread = launch->thread;
    starting_threads--;
    /* The buffer's header says where the frames that we were rewound from ended. The host will
       write them again, the same, when it unwinds us at the end. */
    uint32_t *header = (uint32_t *)(uintptr_t)(launch->request.stack_top - launch->request.stack_size);
    launch->memory.last_word = (uint32_t *)header[1] - 1;
    launch->memory.placeholder = ~*launch->memory.last_word;
    if (thread_locals_size == 0) measure_thread_locals(launch, from_host, of_creator);

    struct __res_state resolver = {0};
    __resp = &resolver;
    uselocale(LC_GLOBAL_LOCALE);
    introduce_thread_to_glibc();
    run_thread_able_to_fork(self);
    self->exit_point = NULL;
    *launch->memory.last_word = launch->memory.placeholder;
    end_thread(self);
}

/* The compiler would otherwise give the first round of the loop below a call of its own. */
__attribute__((noduplicate)) __typeof(call_host) call_host;

/* Returns only in the creator. The thread is born and ends at one call site, so that its frames
   are the same both times. This function must have no stack frame. */
__attribute__((noinline)) static int start_and_end(struct launch *launch) {
    char *of_creator = stack_pointer();
    enum host_call call = HOST_CLONE;
    uint64_t argument = host_address(&launch->request);
    for (;;) {
        int outcome = host(call, argument);
        if (outcome != 0) return outcome;

        char *from_host = stack_pointer();
        set_stack_pointer(__builtin_align_down(launch->thread->stack + launch->thread->stack_size, 16));
        live(launch, from_host, of_creator);
        set_stack_pointer(launch);
        call = HOST_EXIT;
        argument = 0;
    }
}

static int check_scheduling(const pthread_attr_t *attributes) {
    int inherits, policy;
    struct sched_param parameters;
    pthread_attr_getinheritsched(attributes, &inherits);
    pthread_attr_getschedpolicy(attributes, &policy);
    pthread_attr_getschedparam(attributes, &parameters);
    return inherits == PTHREAD_INHERIT_SCHED ? 0 : -keep_scheduling(policy, &parameters);
}

void _IO_enable_locks(void);

static void become_threaded(void) {
    if (has_had_threads) return;
    prepare_loader_for_threads();
    has_had_threads = true;
    thread_locals_size = 0;
    __libc_single_threaded = false;
    introduce_thread_to_glibc();
    _IO_enable_locks();
    note_second_thread();
}

static void enter_thread(struct thread *thread) {
    static unsigned threads_started;
    acquire(&process_lock);
    thread->id = own_pid() + PID_COUNT * (threads_started++ % (INT_MAX / PID_COUNT - 1) + 1);
    thread->state = THREAD_RUNNING;
    thread->next = main_thread->next;
    main_thread->next = thread;
    running_threads++;
    release(&process_lock);
}

static int start_thread(struct thread *thread, pthread_t *handle) {
    free_unwound_threads();
    become_threaded();
    struct launch *launch = map_thread(thread);
    if (!launch) return EAGAIN;
    *handle = (pthread_t)thread;
    enter_thread(thread);

    /* The host copies our signal flag, and would never lower the thread's. */
    defer_signals();
    count_as_starting();
    bool is_main = current_thread() == main_thread;
    if (is_main) set_host_mask(~(signal_set)0);
    int outcome = start_and_end(launch);
    if (is_main) set_host_mask(0);
    while (outcome > 0 && thread_locals_size == 0) futex_sleep(&thread_locals_size, 0, NEVER, false);
    allow_signals();
    /* The host checks only addresses, which are ours. */
    if (outcome < 0) abort();
    return 0;
}

static int create_with(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    struct thread *thread = new_thread_record();
    if (!thread) return EAGAIN;
    int detach_state;
    sigset_t mask;
    pthread_attr_getdetachstate(attributes, &detach_state);
    thread->is_detached = detach_state == PTHREAD_CREATE_DETACHED;
    thread->mask = pthread_attr_getsigmask_np(attributes, &mask) == 0 ? from_sigset(&mask) & ~UNBLOCKABLE : current_thread()->mask;
    claim_from_host(thread->mask);
    thread->routine = routine;
    thread->argument = argument;
    memcpy(thread->name, current_thread()->name, sizeof thread->name);

    int error = check_scheduling(attributes) ?: choose_stack(thread, attributes) ?: start_thread(thread, handle);
    if (error) {
        acquire(&process_lock);
        free_thread_record(thread);
        release(&process_lock);
    }
    return error;
}

int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    /* That is how glibc's thrd_create marks its call. An int is returned like a pointer. */
    if (attributes && attributes != (const pthread_attr_t *)-1) return create_with(handle, attributes, routine, argument);
    pthread_attr_t defaults;
    int error = pthread_getattr_default_np(&defaults);
    if (error) return error;
    error = create_with(handle, &defaults, routine, argument);
    pthread_attr_destroy(&defaults);
    return error;
}
