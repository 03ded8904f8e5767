/* A handler jumps out of call-free endless loops, to a setjmp in the very function that it interrupts. */
#include <setjmp.h>

static jmp_buf env;
static volatile unsigned spins;

__attribute__((export_name("on_signal"))) void on_signal(void) {
    if (spins % 100 == 99) longjmp(env, spins++);
}

__attribute__((export_name("run"))) int run(int token) {
    volatile int stage = 1;
    if (setjmp(env) == 0) {
        stage = 2;
        for (;;) spins++;
    }
    if (setjmp(env) == 0) {
        stage *= 3;
        for (;;) spins++;
    }
    return token * 10 + stage;
}

int main(void) { return 0; }
