/* A variable argument of type __int128 arrives, after any number of narrower ones. */
#include <stdarg.h>
#include <stdio.h>

static void print_wide(int narrow_ones, ...) {
    va_list arguments;
    va_start(arguments, narrow_ones);
    while (narrow_ones--) va_arg(arguments, int);
    __int128 negative = va_arg(arguments, __int128);
    unsigned __int128 large = va_arg(arguments, unsigned __int128);
    printf("%d %d %d\n", (int)(negative >> 100), (int)(large >> 126), va_arg(arguments, int));
    va_end(arguments);
}

int main(void) {
    const __int128 negative = -((__int128)5 << 100);
    const unsigned __int128 large = (unsigned __int128)3 << 126;
    print_wide(0, negative, large, 7);
    print_wide(1, 0, negative, large, 7);
    print_wide(2, 0, 0, negative, large, 7);
    print_wide(3, 0, 0, 0, negative, large, 7);
}
