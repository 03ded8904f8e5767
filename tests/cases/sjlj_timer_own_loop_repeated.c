/* Timers jump again and again out of nested call-free loops, to either of two sigsetjmp calls in the
   same function and to one in its caller. Values computed before sigsetjmp are intact. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static sigjmp_buf outer, first, second;
static volatile int ticks, seed = 12345;
static volatile unsigned sink;

static void on_alarm(int sig) {
    ticks = ticks + 1;
    siglongjmp(ticks == 7 ? outer : ticks % 2 ? first : second, sig);
}

__attribute__((noinline)) static void spin(int a, double b) {
    static const struct itimerval soon = {{0, 0}, {0, 20000}};
    int product = a * seed;
    double half = b / 2;
    if (sigsetjmp(first, 1)) printf("first %d %d\n", ticks, product);
    if (sigsetjmp(second, 1)) printf("second %d %.2f %d\n", ticks, half, a);
    setitimer(ITIMER_REAL, &soon, NULL);
    for (unsigned i = seed, sum = 0;; i++)
        for (unsigned j = 0; j < i; j++) sink = sum += i ^ j;
}

int main(void) {
    struct sigaction action = {.sa_handler = on_alarm};
    sigaction(SIGALRM, &action, NULL);
    if (sigsetjmp(outer, 1) == 0) spin(seed % 7, seed);
    printf("outer %d\n", ticks);
    return 0;
}
