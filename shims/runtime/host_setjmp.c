/* setjmp and longjmp in Asyncify mode, where the host keeps a copy of the unwound stack.
   Lind's libc has the longjmp half only, and the host does not restore the stack pointer. */
#include <setjmp.h>

#include "runtime.h"

__attribute__((import_module("lind"), import_name("lind-setjmp"))) int host_setjmp(void *env);
__attribute__((import_module("lind"), import_name("lind-longjmp"))) int host_longjmp(void *env, int value);

__asm__(".globaltype __stack_pointer, i32");

int __lind_cc_host_setjmp(struct __jmp_buf_tag *env) {
    void *stack_pointer;
    __asm__ volatile("global.get __stack_pointer\n local.set %0" : "=r"(stack_pointer));
    int value = host_setjmp(env);
    __asm__ volatile("local.get %0\n global.set __stack_pointer" : : "r"(stack_pointer) : "memory");
    return value;
}

_Noreturn void __lind_cc_host_longjmp(struct __jmp_buf_tag *env, int value) {
    __lind_cc_restore_mask(env);
    host_longjmp(env, value == 0 ? 1 : value);
    __builtin_trap();
}
