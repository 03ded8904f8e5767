/* The functions of long double that have no twin for _Float128. The build gives the others the
   names of their twins. */
#include "base.h"

#include <math.h>
#include <printf.h>

double nexttoward(double from, long double to) {
    if (isnan(from) || isnan(to)) return from + to;
    return from == to ? (double)to : nextafter(from, from < to ? INFINITY : -INFINITY);
}

float nexttowardf(float from, long double to) {
    if (isnan(from) || isnan(to)) return from + to;
    return from == to ? (float)to : nextafterf(from, from < to ? INFINITY : -INFINITY);
}

long double significandl(long double value) { return isfinite(value) && value != 0 ? scalbnl(value, -ilogbl(value)) : value; }

/* Only the x87 format has encodings that are not. */
int __iscanonicall(long double value) { return 1; }

int glibc_print_hexadecimal(void *stream, const struct printf_info *format, const void *const *arguments) ORIGINAL(__printf_fphex);
void glibc_buffer_hexadecimal(void *buffer, locale_t locale, const struct printf_info *format, const void *const *arguments)
    ORIGINAL(__printf_fphex_l_buffer);

/* glibc takes a long double apart in place for %La, but can be told that it is a _Float128. */
static struct printf_info as_binary128(const struct printf_info *format) {
    struct printf_info copy = *format;
    copy.is_binary128 |= copy.is_long_double;
    return copy;
}

int __printf_fphex(void *stream, const struct printf_info *format, const void *const *arguments) {
    struct printf_info copy = as_binary128(format);
    return glibc_print_hexadecimal(stream, &copy, arguments);
}

void __printf_fphex_l_buffer(void *buffer, locale_t locale, const struct printf_info *format, const void *const *arguments) {
    struct printf_info copy = as_binary128(format);
    glibc_buffer_hexadecimal(buffer, locale, &copy, arguments);
}
