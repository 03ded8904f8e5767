/* Functions that use setjmp return properly when their last call is a tail call. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __wasm__
#define WITH_TAIL_CALLS __attribute__((noinline, target("tail-call")))
#else
#define WITH_TAIL_CALLS __attribute__((noinline))
#endif

static jmp_buf env;

WITH_TAIL_CALLS static void step(int round) {
    if (round == 2) longjmp(env, 1);
}

WITH_TAIL_CALLS static void guarded(int round) {
    if (setjmp(env)) puts("jumped");
    else step(round);
}

/* Its own free stands beside the one for clang 18's table. */
WITH_TAIL_CALLS static void guarded_with_block(int round) {
    char *volatile block = malloc(40);
    if (setjmp(env)) puts("jumped with a block");
    else step(round);
    free(block);
}

int main(void) {
    for (int round = 0; round < 4; round++) {
        guarded(round);
        guarded_with_block(round);
    }
    puts("done");
}
