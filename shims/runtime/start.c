/* Runs the constructors and main. The driver renames a symbol in the sysroot's crt1.o, so that
   _start calls this once libc is ready. */
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "runtime.h"

WASI_CALL("args_sizes_get") int host_args_sizes(size_t *count, size_t *bytes);
WASI_CALL("args_get") int host_args(char **pointers, char *bytes);

/* Bound after the link to whichever form of main the program has. */
__attribute__((import_module("lind_cc"), import_name("main"))) int any_main(int, char **, char **);

/* Only dynamic executables have libraries. */
__attribute__((weak)) void __lind_cc_construct_libraries(void) {}

/* Lind starts every program in "/", so lind-run passes the working directory in a variable.
   This goes by environ alone, because programs such as bash replace getenv. */
static void enter_working_directory(void) {
#ifdef __lind__
    static const char prefix[] = "LIND_RUN_CWD=";
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, prefix, sizeof prefix - 1) != 0) continue;
        if (chdir(*entry + sizeof prefix - 1) != 0) _Exit(EX_OSERR);
        while ((entry[0] = entry[1])) entry++;
        return;
    }
#endif
}

static int run_program(int count, char **arguments) {
    __lind_cc_construct_libraries();
    __wasm_call_ctors();
    exit(any_main(count, arguments, environ));
}

/* C++ programs have uncaught.cpp's. */
__attribute__((weak)) int __lind_cc_guard(int (*program)(int, char **), int count, char **arguments) {
    return program(count, arguments);
}

int __lind_main(void) {
    size_t count, bytes;
    if (host_args_sizes(&count, &bytes) != 0) _Exit(EX_OSERR);
    /* As on Linux the arguments lie on the stack, and the program's malloc is not used before
       its constructors. This frame is never left: exit runs the handlers that may read them. */
    char **arguments = __builtin_alloca((count + 1) * sizeof *arguments + bytes);
    if (host_args(arguments, (char *)(arguments + count + 1)) != 0) _Exit(EX_OSERR);
    arguments[count] = NULL;

    enter_working_directory();
    return __lind_cc_guard(run_program, count, arguments);
}

/* The new names have the lengths of those that they replace. */
int __lind_cc_start(void) __attribute__((alias("__lind_main")));
void __lind_cc_nothing(void) {}
