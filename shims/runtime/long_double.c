/* strtold for Lind, whose libc builds an x87 number where WebAssembly has IEEE binary128.
   strtod decides how far the text goes, and the digits are then read again with full precision.
   Up to 34 digits and a power of ten up to 48, the result is correctly rounded; beyond, nearly. */
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <locale.h>
#include <stdlib.h>

static long double scale(long double value, int base, long long exponent) {
    /* In steps, since the whole power can overflow where the result does not. */
    while (exponent != 0 && value != 0 && value <= LDBL_MAX) {
        int step = llabs(exponent) < 4096 ? llabs(exponent) : 4096;
        long double power = 1, square = base;
        for (int bits = step; bits; bits >>= 1, square *= square)
            if (bits & 1) power *= square;
        value = exponent > 0 ? value * power : value / power;
        exponent += exponent > 0 ? -step : step;
    }
    return value;
}

static long double refine(double rough, const char *text, const char *end, int earlier_errno) {
    const char *next = text;
    while (next < end && (isspace((unsigned char)*next) || *next == '+' || *next == '-')) next++;
    if (next == end || isalpha((unsigned char)*next)) return rough;

    int is_hex = end - next > 2 && (next[1] | 32) == 'x', per_digit = is_hex ? 4 : 1, in_fraction = 0;
    long double value = 0;
    long long exponent = 0;
    for (next += 2 * is_hex; next < end && (*next | 32) != (is_hex ? 'p' : 'e'); next++) {
        if (!isxdigit((unsigned char)*next)) {
            in_fraction = 1;
        } else if (value < 0x1p120L) {
            value = value * (is_hex ? 16 : 10) + (*next <= '9' ? *next - '0' : (*next | 32) - 'a' + 10);
            exponent -= in_fraction * per_digit;
        } else {
            exponent += !in_fraction * per_digit;
        }
    }
    if (next < end) exponent += strtol(next + 1, NULL, 10);
    long double result = scale(value, is_hex ? 2 : 10, exponent);
    errno = value != 0 && (result < LDBL_MIN || result > LDBL_MAX) ? ERANGE : earlier_errno;
    return __builtin_signbit(rough) ? -result : result;
}

__attribute__((weak)) long double strtold_l(const char *text, char **end, locale_t locale) {
    int earlier_errno = errno;
    char *own_end, **used = end ? end : &own_end;
    double rough = locale == LC_GLOBAL_LOCALE ? strtod(text, used) : strtod_l(text, used, locale);
    return refine(rough, text, *used, earlier_errno);
}

__attribute__((weak)) long double strtold(const char *text, char **end) { return strtold_l(text, end, LC_GLOBAL_LOCALE); }
