/* Error handling with setjmp: a failure deep in the call stack jumps back for another attempt. */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf on_failure;

static void connect_to_server(int attempt) {
    if (attempt < 3) longjmp(on_failure, 1);
}

int main(void) {
    volatile int attempt = 1;
    if (setjmp(on_failure)) printf("attempt %d failed\n", attempt++);
    connect_to_server(attempt);
    printf("attempt %d succeeded\n", attempt);
    return 0;
}
