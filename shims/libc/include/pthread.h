/* In C, glibc's clean-up handlers need a setjmp that LLVM does not know, or an unwinder. Ours are a list. */
#ifndef _LIND_CC_PTHREAD_H
#define _LIND_CC_PTHREAD_H

#include_next <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*)(void *), void *) __THROW;
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int);
#ifdef __cplusplus
}
#endif

/* With exceptions, C++ runs them as destructors. */
#if !defined __cplusplus || !defined __EXCEPTIONS
#undef pthread_cleanup_push
#undef pthread_cleanup_pop

#define pthread_cleanup_push(routine, argument)                  \
    do {                                                         \
        struct _pthread_cleanup_buffer __cleanup;                \
        _pthread_cleanup_push(&__cleanup, (routine), (argument)); \
        do {

#define pthread_cleanup_pop(executes)                 \
            do {} while (0);                          \
        } while (0);                                  \
        _pthread_cleanup_pop(&__cleanup, (executes)); \
    } while (0)

#ifdef __USE_GNU
#undef pthread_cleanup_push_defer_np
#undef pthread_cleanup_pop_restore_np

#define pthread_cleanup_push_defer_np(routine, argument)                \
    do {                                                                \
        int __cancel_type;                                              \
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &__cancel_type); \
        pthread_cleanup_push(routine, argument)

#define pthread_cleanup_pop_restore_np(executes)   \
        pthread_cleanup_pop(executes);             \
        pthread_setcanceltype(__cancel_type, 0);   \
    } while (0)
#endif
#endif

#endif
