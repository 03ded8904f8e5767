/* The compiler's <stdarg.h>, with a mark in each function that reads variable arguments.

   WebAssembly passes those in memory, and nothing else in a module shows that a function expects
   that. lind-cc goes by the mark when it adapts a call that was made with another prototype. */
#pragma clang system_header
#include_next <stdarg.h>

#ifndef __LIND_CC_MARK_VARIADIC
#define __LIND_CC_MARK_VARIADIC __extension__({ __asm__("i32.const 0x76617267\n\tdrop"); })
#define __builtin_va_start(...) (__LIND_CC_MARK_VARIADIC, __builtin_va_start(__VA_ARGS__))
#define __builtin_c23_va_start(...) (__LIND_CC_MARK_VARIADIC, __builtin_c23_va_start(__VA_ARGS__))
#endif

/* Before LLVM 20 a caller aligns a variable argument of type __int128 to 8 bytes, but va_arg looks for
   it at a multiple of 16. So it is with a struct or union that holds nothing else. Only a call can tell
   those from other types of their size. */
#if __clang_major__ < 20 && !defined __builtin_va_arg && !defined __ASSEMBLER__
static __inline__ int __lind_cc_seventh_word(int __unused_count, ...) {
    __builtin_va_list __list;
    int __word;
    __builtin_va_start(__list, __unused_count);
    __builtin_memcpy(&__word, (char *)__list + 6 * sizeof __word, sizeof __word);
    __builtin_va_end(__list);
    return __word;
}

/* After an int, such an argument takes the third to the sixth word. With any other the seventh is zero. */
#define __LIND_CC_IS_MISPLACED(...)                                                                            \
    __extension__({                                                                                            \
        union { __uint128_t __bits; } __zero = {0};                                                            \
        typedef __typeof__(__VA_ARGS__) __attribute__((__may_alias__)) __probed;                               \
        __lind_cc_seventh_word(0, 0, *(__probed *)(void *)&__zero, 1, 0, 0, 0, 0);                             \
    })

/* _BitInt(128) has the caller's alignment. */
#define __LIND_CC_MISPLACED_ARG(list, ...)                                                                     \
    __extension__({                                                                                            \
        union { __uint128_t __bits; } __aligned_copy = {__builtin_va_arg(list, unsigned _BitInt(128))};        \
        __builtin_va_list __copy = &__aligned_copy;                                                            \
        __builtin_va_arg(__copy, __VA_ARGS__);                                                                 \
    })

#define __builtin_va_arg(list, ...)                                                                            \
    __builtin_choose_expr(sizeof(__VA_ARGS__) == 16 && __alignof__(__VA_ARGS__) == 16,                         \
        __LIND_CC_IS_MISPLACED(__VA_ARGS__) ? __LIND_CC_MISPLACED_ARG(list, __VA_ARGS__)                       \
                                            : __builtin_va_arg(list, __VA_ARGS__),                             \
        __builtin_va_arg(list, __VA_ARGS__))
#endif
