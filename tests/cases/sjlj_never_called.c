/* A program that can longjmp but never calls setjmp still has the tag. */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf *volatile armed;

int main(void) {
    if (armed) longjmp(*armed, 1);
    puts("linked and ran");
    return 0;
}
