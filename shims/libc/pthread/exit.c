/* How a thread ends: by returning, by pthread_exit, or by being cancelled. */
#include "thread.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "memory.h"
#include "processes.h"
#include "program.h"

/* Linked only with a program that has such destructors, and leaves them to glibc. */
void __call_tls_dtors(void) __attribute__((weak));
void __libc_thread_freeres(void);

/* glibc's lock of a stream, which it would release while unwinding. */
struct stream_lock {
    int word, count;
    void *owner;
};

extern FILE *_IO_list_all;

static void unlock_own_streams(void) {
    for (FILE *stream = _IO_list_all; stream; stream = stream->_chain) {
        struct stream_lock *lock = stream->_lock;
        while (lock && lock->owner == glibc_thread_record()) funlockfile(stream);
    }
}

static void finish_thread(struct thread *self) {
    self->is_cancel_disabled = true;
    if (self != &first_thread && __call_tls_dtors) __call_tls_dtors();
    run_key_destructors();
    abandon_robust_mutexes();
    if (self->is_cancel_requested) unlock_own_streams();
}

/* The host gives signals to the main thread alone, so it stays until the others have ended. */
static _Noreturn void outlive_other_threads(void) {
    end_thread(main_thread);
    struct wait wait = begin_wait(UNINTERRUPTIBLE, CLOCK_MONOTONIC, NEVER);
    for (int left; (left = running_threads) > 0;) wait_for_change(&wait, &running_threads, left, false);
    exit(0);
}

void run_thread(struct thread *self) {
    jmp_buf exit_point;
    if (setjmp(exit_point) == 0) {
        self->exit_point = exit_point;
        show_thread_to_loader();
        handle_signals();
        self->result = call_thread_routine(self->routine, self->argument);
    }
    if (are_threads_ending()) return;
    /* A destructor may call pthread_exit too. */
    self->is_exiting = true;
    finish_thread(self);
    /* It has forked, and this is the child. */
    if (self == main_thread) outlive_other_threads();
    hide_thread_from_loader();
    __libc_thread_freeres();
    release_cached_blocks();
}

_Noreturn void exit_thread(void *result) {
    struct thread *self = current_thread();
    self->is_cancel_disabled = true;
    while (self->cleanups) _pthread_cleanup_pop(self->cleanups, true);
    if (!self->is_exiting) {
        self->is_exiting = true;
        self->result = result;
        if (__lind_cc_program.unwind_thread) __lind_cc_program.unwind_thread();
    }
    if (self != &first_thread) longjmp(self->exit_point, 1);
    finish_thread(self);
    outlive_other_threads();
}

_Noreturn void pthread_exit(void *result) { exit_thread(result); }

void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *), void *argument) {
    struct thread *self = current_thread();
    *buffer = (struct _pthread_cleanup_buffer){.__routine = routine, .__arg = argument, .__prev = self->cleanups};
    atomic_signal_fence(memory_order_seq_cst);
    self->cleanups = buffer;
}

void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int executes) {
    current_thread()->cleanups = buffer->__prev;
    if (executes) call_cleanup(buffer->__routine, buffer->__arg);
}
