/* Calls of the program's functions. Only the module that holds a function can adapt a call whose
   type is not quite right, such as one of a handler declared without parameters. */
#pragma once
#include <signal.h>

#include "../../runtime/program.h"
#include "base.h"

static inline void call_signal_handler(void (*handler)(int), int number) {
    if (__lind_cc_program.call_handler) return __lind_cc_program.call_handler(handler, number);
    handler(number);
}

static inline void call_signal_action(void (*action)(int, siginfo_t *, void *), siginfo_t *info, void *context) {
    if (__lind_cc_program.call_action) return __lind_cc_program.call_action((any_action *)action, info->si_signo, info, context);
    action(info->si_signo, info, context);
}

/* To WebAssembly, a pointer is an int. */
static inline void call_cleanup(void (*routine)(void *), void *argument) {
    call_signal_handler((void (*)(int))routine, (intptr_t)argument);
}

static inline void *call_thread_routine(void *(*routine)(void *), void *argument) {
    return __lind_cc_program.call_routine ? __lind_cc_program.call_routine(routine, argument) : routine(argument);
}

static inline void call_procedure(void (*procedure)(void)) {
    if (__lind_cc_program.call_procedure) return __lind_cc_program.call_procedure(procedure);
    procedure();
}
