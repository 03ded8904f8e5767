/* The host starts only the child of the main thread. So any other thread unwinds its own stack, and
   has the main thread fork. In the parent the thread then rewinds. In the child the main thread takes
   on its stack and its thread-local storage, and rewinds in its place. */
#include "processes.h"

#include "../../runtime/runtime.h"
#include "memory.h"

/* src/passes/own_unwinding.rs defines these two. */
/* Calls `body`, or with `rewinds` goes on with it. Returns whether it has unwound, rather than ended. */
FROM_PASSES("call-as-base") int call_as_base(void (*body)(struct thread *), struct thread *argument, struct unwinding *frames, int rewinds);
/* Returns once it has been rewound. */
FROM_PASSES("unwind-to-base") void unwind_to_base(struct unwinding *frames);

struct thread_fork {
    char *stack_pointer;
    /* For each module. */
    char **thread_locals;
    int deferrals;
    pid_t outcome;
};

void take_place_of(struct thread *forker) {
    /* The locks of the fork, which the other record has taken, are released under this one. */
    forker->deferrals += current_thread()->deferrals;
    restore_thread_bases(forker->fork->thread_locals);
}

static void fork_on_main_thread(void *argument) {
    struct thread *forker = argument;
    struct thread_fork *fork = forker->fork;
    fork->outcome = fork_for(forker);
    if (fork->outcome != 0) return;
    forker->deferrals = fork->deferrals;
    set_stack_pointer(fork->stack_pointer);
    /* As the main thread, it forks without unwinding, and ends the process. */
    call_as_base(run_thread, forker, &forker->frames, true);
    __builtin_trap();
}

void run_thread_able_to_fork(struct thread *self) {
    for (bool rewinds = false; call_as_base(run_thread, self, &self->frames, rewinds); rewinds = true) {
        run_on_main_thread(fork_on_main_thread, self);
    }
}

pid_t fork_through_main_thread(void) {
    struct thread *self = current_thread();
    int module_count = count_thread_bases();
    if (module_count < 0) return module_count;
    acquire(&memory_lock);
    char *room = (char *)map_room_for_frames();
    release(&memory_lock);
    if (is_host_error((int)room)) return -ENOMEM;

    /* A handler might fork too. */
    defer_signals();
    char *thread_locals[module_count];
    save_thread_bases(thread_locals);
    struct thread_fork fork = {stack_pointer(), thread_locals, self->deferrals};
    self->fork = &fork;
    self->frames = (struct unwinding){room, room + ROOM_FOR_FRAMES};
    unwind_to_base(&self->frames);
    unmap_memory(room, ROOM_FOR_FRAMES);
    allow_signals();
    return fork.outcome;
}
