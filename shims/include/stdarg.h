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
