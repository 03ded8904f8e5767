// Traps three calls deep, in instrumented code. Innermost first, the marked lines are the backtrace.
#include <setjmp.h>
#include <stdio.h>

static jmp_buf again;

__attribute__((noinline)) int divide(int a, int b) {
    printf("%d / %d\n", a, b);
    return a / b; // frame
}

__attribute__((noinline)) int count_down(int from) {
    int total = 0;
    for (int i = from; i > -from; i--) {
        total += divide(100, i); // frame
        printf("%d\n", total);
    }
    return total;
}

int main(int argc, char **argv) {
    if (setjmp(again) == 0) longjmp(again, 1);
    int total = count_down(argc + 2); // frame
    return printf("%s: %d\n", argv[0], total);
}
