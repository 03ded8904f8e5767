/* A recursion can go far beyond the engine's own 512 KiB, and fork down there. */
#include "check.h"

enum { DEPTH = 50000 };

__attribute__((noinline)) static long descend(int depth) {
    if (depth == 0) {
        pid_t child = fork();
        return child == 0 ? 1 : WEXITSTATUS(status_of(child));
    }
    volatile long below = descend(depth - 1);
    if (depth == DEPTH && below == DEPTH) _exit(42);
    return below + 1;
}

static void *descend_in_thread(void *unused) { return (void *)descend(DEPTH); }

static void in_the_main_thread(void) { CHECK(descend(DEPTH) == DEPTH + 42); }

static void in_another_thread(void) { CHECK(in_thread(descend_in_thread, NULL) == (void *)(DEPTH + 42)); }

int main(void) {
    RUN(in_the_main_thread);
    RUN(in_another_thread);
}
