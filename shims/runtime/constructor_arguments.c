/* What glibc passes to constructors. The compiler calls these for one that has parameters. */
#include "program.h"
#include "runtime.h"

int __lind_cc_argument_count(void) { return &__lind_cc_program ? __lind_cc_program.argument_count : 0; }

char **__lind_cc_arguments(void) { return &__lind_cc_program ? __lind_cc_program.arguments : NULL; }

char **__lind_cc_environment(void) {
#ifndef __lind__
    /* wasi-libc sets environ in a constructor of its own, which may come later. */
    void __wasilibc_ensure_environ(void);
    __wasilibc_ensure_environ();
#endif
    return environ;
}
