/* Code that only records its caller's address, as for a log, compiles and runs. */
#include <stdio.h>

void *volatile last_caller, *volatile last_frame;

__attribute__((noinline)) int traced(int number) {
    last_caller = __builtin_return_address(0);
    last_frame = __builtin_frame_address(0);
    return number + 1;
}

int main(void) { printf("%d\n", traced(41)); }
