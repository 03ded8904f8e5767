/* The signal mask in a jmp_buf. WASI has none. */
#include <setjmp.h>

#include "runtime.h"

#ifdef __lind__
#include <signal.h>

void __lind_cc_save_mask(struct __jmp_buf_tag *env) {
    env->__mask_was_saved = sigprocmask(SIG_BLOCK, 0, &env->__saved_mask) == 0;
}

void __lind_cc_restore_mask(struct __jmp_buf_tag *env) {
    if (env->__mask_was_saved) sigprocmask(SIG_SETMASK, &env->__saved_mask, 0);
}
#else
void __lind_cc_save_mask(struct __jmp_buf_tag *env) { (void)env; }
void __lind_cc_restore_mask(struct __jmp_buf_tag *env) { (void)env; }
#endif
