/* A variable argument of sixteen bytes arrives, after any number of narrower ones. */
#include <stdarg.h>
#include <stdio.h>

struct wrapped { __int128 value; };
union nested { struct { __int128 values[1]; } inner; };
struct real { long double value; };
union either { __int128 value; int narrow; };

static void print_wide(int narrow_ones, ...) {
    va_list arguments;
    va_start(arguments, narrow_ones);
    while (narrow_ones--) va_arg(arguments, int);
    __int128 negative = va_arg(arguments, __int128);
    unsigned __int128 large = va_arg(arguments, unsigned __int128);
    printf("%d %d %d", (int)(negative >> 100), (int)(large >> 126), va_arg(arguments, int));
    printf(" %d", (int)(va_arg(arguments, const struct wrapped).value >> 100));
    printf(" %d", (int)(va_arg(arguments, union nested).inner.values[0] >> 100));
    printf(" %d", (int)va_arg(arguments, struct real).value);
    printf(" %d", (int)(va_arg(arguments, union either).value >> 100));
    printf(" %d\n", (int)va_arg(arguments, long double));
    va_end(arguments);
}

int main(void) {
    const __int128 negative = -((__int128)5 << 100);
    const unsigned __int128 large = (unsigned __int128)3 << 126;
#define WIDE_ONES                                                                                     \
    negative, large, 7, (struct wrapped){2 * negative}, (union nested){{{3 * negative}}}, (struct real){8}, \
        (union either){4 * negative}, 9.0L
    print_wide(0, WIDE_ONES);
    print_wide(1, 0, WIDE_ONES);
    print_wide(2, 0, 0, WIDE_ONES);
    print_wide(3, 0, 0, 0, WIDE_ONES);
}
