#include "processes.h"

#include <unistd.h>

#include "events.h"
#include "memory.h"
#include "timers.h"

/* A child has its parent's id and place in the host's memory until it asks anew. */
static void find_own_memory(void) {
    __lind_base = __lind_cageid = 0;
    __lind_init_addr_translation();
}

static void become_child(struct thread *forker) {
    reattach_shared_state();
    reattach_segments();
    if (forker != main_thread) take_place_of(forker);
    forget_all_threads_but(forker);
    free_loader_in_child();
    forget_main_thread_job();
    forget_timers();
    forget_host_alarm();
    renew_signal_files();
    discard_signals(~(signal_set)0);
    start_clocks(true);
    watch_processor_limit();
    /* The host copies the parent's signal flag, and lowers it only when it delivers a signal. */
    is_alive(own_pid());
}

/* What the calls from here on may need, a deferred signal included. */
enum { STACK_MARGIN = 16 << 10 };
/* At the low end: the header that the host unwinds by, and the frames of a process that is killed meanwhile. */
enum { KEPT_FOR_HOST = 32 << 10 };

struct pages {
    char *start, *end;
};

static struct pages find_unused_stack(void) {
    char *low = __builtin_align_up(main_thread->stack ?: (char *)MAXIMUM(address_of(__stack_low), PAGE) + KEPT_FOR_HOST, PAGE);
    char *high = main_thread->stack ? main_thread->stack + main_thread->stack_size : __stack_high;
    char *top = stack_pointer();
    /* A handler may run on a stack of its own. */
    bool is_in_use = top <= high && top >= low + STACK_MARGIN + PAGE;
    return (struct pages){low, is_in_use ? __builtin_align_down(top - STACK_MARGIN, PAGE) : low};
}

static void set_protection(struct pages pages, int protection) {
    if (pages.start < pages.end) host(HOST_MPROTECT, host_address(pages.start), pages.end - pages.start, protection);
}

int map_room_for_frames(void) { return host(HOST_MMAP, 0, ROOM_FOR_FRAMES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0); }

/* The host copies every private page that is accessible, used or not. So the frames go to a room of
   their own, and the rest of the stack is closed meanwhile.

   With memory_lock, so all of that happens unseen. */
static pid_t ask_host_to_fork(void) {
    struct host_clone request = {0};
    int room = map_room_for_frames();
    if (is_host_error(room)) return -ENOMEM;
    struct pages unused = find_unused_stack();
    set_protection(unused, PROT_NONE);
    pid_t child = call_host_with_room((char *)room, ROOM_FOR_FRAMES, WITH_SIX_ARGUMENTS(HOST_CLONE, host_address(&request)));
    if (child == 0) find_own_memory();
    set_protection(unused, PROT_READ | PROT_WRITE);
    host(HOST_MUNMAP, host_address((void *)room), ROOM_FOR_FRAMES);
    return child;
}

/* With the locks that the child must not inherit from another thread. */
static pid_t clone_process(struct thread *forker) {
    pid_t parent = own_pid(), group = own_entry()->group, session = own_entry()->session;
    /* The host keeps the result of every process's fork in one place, so two at once can swap them. */
    acquire_shared(&shared->fork_lock);
    pid_t child = shared->last_pid < PID_COUNT - 1 ? ask_host_to_fork() : -EAGAIN;
    if (child == 0) become_child(forker);

    /* Either may be the first to need the entry. */
    if (child >= 0) {
        acquire_shared(&shared->lock);
        enter_process(child == 0 ? own_pid() : child, parent, group, session);
        release_shared(&shared->lock);
    }
    if (child == 0) {
        /* The lock is the parent's to release. */
        allow_signals();
    } else {
        release_shared(&shared->fork_lock);
    }
    return child;
}

/* The parent may remove a segment as soon as it returns, so the child must have attached it. */
static void wait_for_segments(pid_t child) {
    struct process *process = process_entry(child);
    while (!process->has_attached && is_alive(child)) futex_sleep(&process->has_attached, false, 10 * MILLISECOND, true);
}

pid_t fork_for(struct thread *forker) {
    if (current_limit(RLIMIT_NPROC) == 0) return -EAGAIN;

    acquire(&process_lock);
    acquire(&descriptor_lock);
    acquire(&memory_lock);
    pid_t child = clone_process(forker);
    if (has_segments() && child == 0) {
        own_entry()->has_attached = true;
        futex_wake(&own_entry()->has_attached, 1, true);
    }
    if (has_segments() && child > 0) wait_for_segments(child);
    release(&memory_lock);
    release(&descriptor_lock);
    release(&process_lock);
    return child;
}

pid_t fork_process(void) { return current_thread() == main_thread ? fork_for(main_thread) : fork_through_main_thread(); }

void wait_until_executed(pid_t child) {
    struct process *process = process_entry(child);
    struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    while (process->state == PROCESS_RUNNING && !process->has_executed) {
        wait_for_change(&wait, &process->state, PROCESS_RUNNING, true);
    }
}

/* glibc's fork, which runs the handlers and takes the locks of malloc and stdio, calls this. */
int __clone_internal(void *request, int (*function)(void *), void *argument) { return with_errno(to_public(fork_process())); }

pid_t _Fork(void) { return with_errno(to_public(fork_process())); }

/* The child has memory of its own, as POSIX allows. */
pid_t vfork(void) {
    pid_t child = fork_process();
    if (child > 0) wait_until_executed(child);
    return with_errno(to_public(child));
}
