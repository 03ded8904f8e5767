/* Runs the constructors and main. The driver renames a symbol in the sysroot's crt1.o, so that
   _start calls this once libc is ready. */
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

#include "module.h"
#include "program.h"
#include "runtime.h"

/* Bound after the link to whichever form of main the program has. */
FROM_PASSES("main") int any_main(int, char **, char **);

#ifdef DYNAMIC
/* This object is the link's first, so only .preinit_array comes earlier: it has priority 0. */
__attribute__((constructor(1))) static void construct_libraries(void) { __lind_cc_run_constructors(); }
#endif

static int run_program(int count, char **arguments) {
    __wasm_call_ctors();
    exit(any_main(count, arguments, environ));
}

/* C++ programs have uncaught.cpp's. */
__attribute__((weak)) int __lind_cc_guard(int (*program)(int, char **), int count, char **arguments) {
    return program(count, arguments);
}

#ifdef __lind__
/* From here, a call reaches a function of the executable even if its type is not quite right. */
static void call_handler(void (*handler)(int), int number) { handler(number); }
static void call_action(any_action *action, int number, void *info, void *context) { action(number, info, context); }
static void *call_routine(void *(*routine)(void *), void *argument) { return routine(argument); }
static void call_procedure(void (*procedure)(void)) { procedure(); }

#ifndef DYNAMIC
/* The host calls the export signal_callback, but that name belongs to programs. So the C library's
   function has another symbol, and crt1.o draws it into the link through this one. */
void __lind_cc_original_signal_callback(void (*)(int), int);
void __lind_cc_catch(void (*handler)(int), int number) { __lind_cc_original_signal_callback(handler, number); }
#endif

/* crt1.o would copy the environment with the program's malloc, which may be in a library that is
   not loaded yet. The C library has its own copy. */
int __imported_lind_environ_sizes_get(size_t *count, size_t *bytes) { return *count = *bytes = 0; }

__attribute__((noinline)) static int enter_program(void) {
    __lind_cc_program.call_handler = call_handler;
    __lind_cc_program.call_action = call_action;
    __lind_cc_program.call_routine = call_routine;
    __lind_cc_program.call_procedure = call_procedure;
    /* On Linux the environment lies above main's frame. Here a small overrun would leave the stack. */
    volatile char headroom[8 << 10];
    headroom[(unsigned char)__lind_cc_program.argument_count] = 0;
    return __lind_cc_guard(run_program, __lind_cc_program.argument_count, __lind_cc_program.arguments);
}

__asm__(".globaltype __stack_pointer, i32");

/* This has no stack frame. */
int __lind_main(void) {
#ifdef DYNAMIC
    if (!__lind_cc_load_libraries) {
        static const char refusal[] =
            "this program needs lind-cc's C library: run `lind-toolchain deploy`, or start it with lind-run\n";
        write(STDERR_FILENO, refusal, sizeof refusal - 1);
        _Exit(127);
    }
    char *larger_stack = __lind_cc_load_libraries();
    if (larger_stack) __asm__ volatile("local.get %0\n global.set __stack_pointer" : : "r"(larger_stack) : "memory");
#endif
    return enter_program();
}
#else
/* On Lind the C library has this. */
struct lind_cc_program __lind_cc_program;

WASI_CALL("args_sizes_get") int host_args_sizes(size_t *count, size_t *bytes);
WASI_CALL("args_get") int host_args(char **pointers, char *bytes);

int __lind_main(void) {
    size_t count, bytes;
    if (host_args_sizes(&count, &bytes) != 0) _Exit(EX_OSERR);
    /* As on Linux the arguments lie on the stack, and the program's malloc is not used before
       its constructors. This frame is never left: exit runs the handlers that may read them. */
    char **arguments = __builtin_alloca((count + 1) * sizeof *arguments + bytes);
    if (host_args(arguments, (char *)(arguments + count + 1)) != 0) _Exit(EX_OSERR);
    arguments[count] = NULL;
    __lind_cc_program.argument_count = count;
    __lind_cc_program.arguments = arguments;
    return __lind_cc_guard(run_program, count, arguments);
}
#endif

/* The new names have the lengths of those that they replace. */
int __lind_cc_start(void) __attribute__((alias("__lind_main")));
void __lind_cc_nothing(void) {}
