// Loops, inlining, indirect calls and setjmp: something for every pass.
#include <setjmp.h>
#include <stdio.h>

static jmp_buf on_error;
static char digits[64];

static inline int mix(int a, int b) {
    int product = a * 31;
    return product ^ (b >> 3);
}

int discarded_by_the_linker(int n) {
    int total = 0;
    for (int i = 0; i < n; i++) total += mix(total, i) * puts(digits);
    return total;
}

__attribute__((noinline)) static int checked(int n) {
    if (n % 97 == 96) longjmp(on_error, n);
    return printf("%d\n", n * n);
}

__attribute__((noinline)) static int spell(int n) {
    int length = 0;
    for (; n > 0; n /= 7) digits[length++] = '0' + n % 7;
    return length * 3;
}

static int (*volatile steps[])(int) = {checked, spell};

__attribute__((noinline)) static int fold(int count) {
    int total = 1;
    for (int i = 0; i < count; i++) {
        int scaled = total * i;
        for (int j = 0; j < 2; j++) total = mix(scaled * j, total) * steps[j](i) + spell(total);
    }
    return total;
}

int main(int argc, char **argv) {
    volatile int attempts = 0;
    if (setjmp(on_error) != 0 && ++attempts > 2) return spell(attempts) * puts(argv[0]);
    return mix(fold(argc * 100), checked(argc));
}
