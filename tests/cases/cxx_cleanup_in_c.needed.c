#include <stdio.h>

static void report(const int *number) { printf("cleanup %d\n", *number); }

void call_with_cleanups(void (*function)(void)) {
    int outer __attribute__((cleanup(report))) = 1;
    int inner __attribute__((cleanup(report))) = 2;
    function();
}
