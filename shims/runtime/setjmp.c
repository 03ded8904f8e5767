/* setjmp and longjmp on exceptions, for the calls that clang 18 and clang 19 and later generate.

   Word 0 of a jmp_buf holds a token for the setjmp that armed it, so a copy of the buffer works
   like the original. The token is an address that belongs to that invocation alone, which makes
   arming take constant time and no memory. Frames of both compilers and of Lind's own runtime can
   be mixed: none takes another's token for its own. */
#include <setjmp.h>
#include <stdint.h>

#include "runtime.h"

/* Lind's runtime counts its tokens up from one; ours stay far from those. */
static uintptr_t token_of(uintptr_t address) { return address ^ 0x80000000u; }

/* What the generated code expects __c_longjmp to carry. The address never changes within a
   thread, so the exception object can be reused. */
static _Thread_local struct {
    void *env;
    int value;
} jump;

_Noreturn void __wasm_longjmp(void *env, int value) {
    enum { C_LONGJMP_TAG = 1 };
    jump.env = env;
    jump.value = value == 0 ? 1 : value;
    __builtin_wasm_throw(C_LONGJMP_TAG, &jump);
    __builtin_unreachable();
}

_Noreturn void __lind_cc_longjmp(struct __jmp_buf_tag *env, int value) {
    __lind_cc_restore_mask(env);
    __wasm_longjmp(env, value);
}

int __lind_cc_setjmp_returned(int value) { return value; }

/* Clang 19 and later pass the address of a local as the invocation. */

void __wasm_setjmp(uintptr_t *env, uint32_t label, void *invocation) {
    env[0] = token_of((uintptr_t)invocation);
    env[1] = label;
}

uint32_t __wasm_setjmp_test(uintptr_t *env, void *invocation) {
    return env[0] == token_of((uintptr_t)invocation) ? env[1] : 0;
}

/* Clang 18 gives each invocation a table of 40 bytes and a size that it passes along, and shows
   testSetjmp nothing but word 0. So the token is the address of the table's byte number `label`,
   and the size is the highest label so far. */

enum { HEAP_TABLE_SIZE = 40 };
static _Thread_local int second_result;

void setTempRet0(int value) { second_result = value; }
int getTempRet0(void) { return second_result; }

uintptr_t *__lind_cc_save_setjmp(uintptr_t *env, int label, uintptr_t *table, int size) {
    /* lind-cc moves the table to the stack with room for all labels, and signs it. */
    if (label >= HEAP_TABLE_SIZE && table[1] != -(uintptr_t)table) __builtin_trap();
    env[0] = token_of((uintptr_t)table + label);
    second_result = label > size ? label : size;
    return table;
}

uintptr_t *saveSetjmp(uintptr_t *, int, uintptr_t *, int) __attribute__((alias("__lind_cc_save_setjmp")));

int testSetjmp(uintptr_t token, uintptr_t *table, int size) {
    uintptr_t label = token_of(token) - (uintptr_t)table;
    return label <= (uintptr_t)size ? label : 0;
}
