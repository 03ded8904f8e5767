/* The libc name of setjmp in Asyncify mode, for objects that were compiled with Lind's header.
   Lind's own definition returns zero and arms nothing. */
#include <setjmp.h>

__attribute__((weak)) int(_setjmp)(struct __jmp_buf_tag *env) { return setjmp(env); }
