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
   it at a multiple of 16. _BitInt(128) has the same bytes and the caller's alignment. */
#if __clang_major__ < 20 && !defined __builtin_va_arg
#ifdef __cplusplus
#define __LIND_CC_IS(wide, ...) __is_same(wide, __remove_cv(__VA_ARGS__))
#else
#define __LIND_CC_IS(wide, ...) __builtin_types_compatible_p(wide, __VA_ARGS__)
#endif
#define __LIND_CC_WIDE_ARG(list, wide) __extension__((wide)__builtin_va_arg(list, _BitInt(128)))
#define __builtin_va_arg(list, ...)                                                                            \
    __builtin_choose_expr(__LIND_CC_IS(__int128_t, __VA_ARGS__), __LIND_CC_WIDE_ARG(list, __int128_t),         \
        __builtin_choose_expr(__LIND_CC_IS(__uint128_t, __VA_ARGS__), __LIND_CC_WIDE_ARG(list, __uint128_t),   \
            __builtin_va_arg(list, __VA_ARGS__)))
#endif
