/* A handler leaves a leaf function's variable-length array intact, however far down it reaches. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;
static volatile int length = 500;

__attribute__((noinline)) static void fill(volatile char *bytes, int count) {
    for (int i = 0; i < count; i++) bytes[i] = 0x55;
}

static void on_alarm(int sig) {
    volatile char scratch[4096];
    fill(scratch, sizeof scratch);
    ticks = sig;
}

__attribute__((noinline)) static int leaf(int count) {
    volatile int slots[count];
    int changed = 0;
    for (int i = 0; i < count; i++) slots[i] = i;
    while (!ticks) {}
    for (int i = 0; i < count; i++) changed += slots[i] != i;
    return changed;
}

int main(void) {
    struct itimerval once = {{0, 0}, {0, 50000}};
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &once, NULL);
    printf("changed slots %d\n", leaf(length));
    return 0;
}
