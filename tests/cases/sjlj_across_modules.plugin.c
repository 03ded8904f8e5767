#include <setjmp.h>

void library_jump(sigjmp_buf env, int value) { siglongjmp(env, value); }

int library_guard(void (*action)(sigjmp_buf)) {
    sigjmp_buf env;
    int value = sigsetjmp(env, 0);
    if (value == 0) action(env);
    return value;
}
