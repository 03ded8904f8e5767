/* A handler spares the alloca or array of a function that calls nothing. Each prints how many of
   its bytes were overwritten. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;
static volatile int size = 4096, zero;

static void scribble(int signal) {
    volatile char junk[8192];
    for (int i = 0; i < 8192; i++) junk[i] = 0;
    handled = 1;
}

static void signal_soon(void) {
    handled = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
}

/* At -O2 the first branch reuses the local that holds the stack pointer. */
__attribute__((noinline)) int after_other_branch(int n, int rounds, int factor) {
    if (__builtin_expect(rounds > 0, 1)) {
        int s = 0, t = 1, u = 2, v = 3;
        for (int i = 0; i < rounds; i++) {
            s = s * 31 + t;
            t ^= u * i;
            u += v ^ s;
            v = v * factor + i;
        }
        return s + t + u + v;
    }
    volatile char *bytes = __builtin_alloca(n);
    volatile int overwritten = 0;
    for (int i = 0; i < n; i++) bytes[i] = 1;
    while (!handled) {}
    for (int i = 0; i < n; i++) overwritten += bytes[i] != 1;
    return overwritten;
}

/* At -O0 the stack pointer comes back from memory after the first array. */
__attribute__((noinline)) int second_array(int n) {
    int overwritten = 0;
    {
        volatile char first[n / 256];
        first[0] = 1;
    }
    volatile char second[n];
    for (int i = 0; i < n; i++) second[i] = 1;
    while (!handled) {}
    for (int i = 0; i < n; i++) overwritten += second[i] != 1;
    return overwritten;
}

int main(void) {
    signal(SIGALRM, scribble);
    signal_soon();
    printf("%d\n", after_other_branch(size, zero, 1));
    signal_soon();
    printf("%d\n", second_array(size));
}
