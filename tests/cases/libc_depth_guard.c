/* A program that measures its stack stops in time, even in a function that needs no frame. */
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>

static uintptr_t base, allowed;
static volatile int steps;

__attribute__((noinline)) static int is_too_deep(void) {
    volatile char here;
    return base - (uintptr_t)&here > allowed;
}

__attribute__((noinline)) static void dive(void) {
    if (is_too_deep()) return;
    dive();
    steps++;
}

int main(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    base = (uintptr_t)&limit;
    allowed = (limit.rlim_cur > 2 << 20 ? 2 << 20 : limit.rlim_cur) - (512 << 10);
    dive();
    printf("stopped after more than 500 calls: %d\n", steps > 500);
    return 0;
}
