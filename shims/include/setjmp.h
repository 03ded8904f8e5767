/* <setjmp.h> for lind-cc. It takes the place of the C library's, and keeps its jmp_buf.

   LLVM only handles a call of setjmp that it can see, so every form is a macro that ends in one.
   Every longjmp is one function, which restores the signal mask if it was saved. */
#ifndef _SETJMP_H
#define _SETJMP_H 1
#pragma clang system_header

#if __has_include(<bits/types/struct___jmp_buf_tag.h>)
#include <features.h>
#include <bits/types/struct___jmp_buf_tag.h>
#else
struct __jmp_buf_tag {
    long __jmpbuf[8];
    int __mask_was_saved;
};
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct __jmp_buf_tag jmp_buf[1];
typedef struct __jmp_buf_tag sigjmp_buf[1];

void __lind_cc_save_mask(struct __jmp_buf_tag *) __attribute__((__nothrow__));

__attribute__((__always_inline__, __nodebug__, __nothrow__)) static __inline__ struct __jmp_buf_tag *
__lind_cc_prepare(struct __jmp_buf_tag *__env, int __save_mask) {
    __env->__mask_was_saved = 0;
    if (__save_mask) __lind_cc_save_mask(__env);
    return __env;
}

#ifdef __LIND_ASYNCIFY_SETJMP__
#define __LIND_CC_LONGJMP "__lind_cc_host_longjmp"
int __lind_cc_host_setjmp(struct __jmp_buf_tag *) __attribute__((__nothrow__, __returns_twice__));
#define sigsetjmp(env, save_mask) __lind_cc_host_setjmp(__lind_cc_prepare(env, !!(save_mask)))
#else
#define __LIND_CC_LONGJMP "__lind_cc_longjmp"
int _setjmp(struct __jmp_buf_tag *) __attribute__((__nothrow__, __returns_twice__));
/* Returns its argument. A signal handler's longjmp resumes with the locals as they are here. */
int __lind_cc_setjmp_returned(int) __attribute__((__nothrow__));
#define sigsetjmp(env, save_mask) __lind_cc_setjmp_returned((_setjmp)(__lind_cc_prepare(env, !!(save_mask))))
#endif

#define setjmp(env) sigsetjmp(env, 0)
#define _setjmp(env) sigsetjmp(env, 0)

void longjmp(struct __jmp_buf_tag *, int) __asm__(__LIND_CC_LONGJMP) __attribute__((__nothrow__, __noreturn__));
#if !defined __STRICT_ANSI__ || defined _POSIX_C_SOURCE || defined _XOPEN_SOURCE || defined _GNU_SOURCE
void _longjmp(struct __jmp_buf_tag *, int) __asm__(__LIND_CC_LONGJMP) __attribute__((__nothrow__, __noreturn__));
void siglongjmp(struct __jmp_buf_tag *, int) __asm__(__LIND_CC_LONGJMP) __attribute__((__nothrow__, __noreturn__));
#endif

#ifdef __cplusplus
}
#endif

#endif
