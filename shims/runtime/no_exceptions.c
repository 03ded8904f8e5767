/* Stands in for the unwinder in Asyncify mode, which has no exceptions. Code that was compiled with
   -fexceptions all the same still links, and ends the program if it throws. */
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void cannot_throw(void) {
    fputs("terminating: an exception was thrown, but Asyncify mode has none\n", stderr);
    abort();
}

void *__cxa_allocate_exception(size_t size) { cannot_throw(); }
void __cxa_free_exception(void *exception) { cannot_throw(); }
void __cxa_throw(void *exception, void *type, void *destructor) { cannot_throw(); }
void __cxa_rethrow(void) { cannot_throw(); }
void *__cxa_begin_catch(void *exception) { cannot_throw(); }
void __cxa_end_catch(void) { cannot_throw(); }
