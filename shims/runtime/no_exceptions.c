/* Lets C++ that does not throw link against a libc++ that was built without exceptions.
   Its headers still throw when, say, a vector grows too large; that ends the program. */
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void cannot_throw(void) {
    fputs("terminating: an exception was thrown, but the C++ runtime for exceptions is not built;"
          " run `lind-toolchain build-cxx` and link again\n", stderr);
    abort();
}

void *__cxa_allocate_exception(size_t size) { cannot_throw(); }
void __cxa_free_exception(void *exception) { cannot_throw(); }
void __cxa_throw(void *exception, void *type, void *destructor) { cannot_throw(); }
void __cxa_rethrow(void) { cannot_throw(); }
void *__cxa_begin_catch(void *exception) { cannot_throw(); }
void __cxa_end_catch(void) { cannot_throw(); }
