/* Operations that round once. glibc's switch to rounding toward zero and read the inexact flag,
   which WebAssembly cannot do; so the exact result is formed in integers. */
#include "base.h"

#include <float.h>
#include <math.h>

/* Room for a product of two significands, another beside it, and guard bits. */
enum { WIDTH = 384 };
typedef unsigned _BitInt(WIDTH) wide;

/* digits * 2^exponent */
struct exact {
    bool is_negative;
    wide digits;
    int exponent;
};

struct format {
    int digits, lowest_exponent;
};

static const struct format float_format = {FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG};
static const struct format double_format = {DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG};
static const struct format long_double_format = {LDBL_MANT_DIG, LDBL_MIN_EXP - LDBL_MANT_DIG};

static int length_of(wide digits) {
    int length = 0;
    for (; digits >> 64; digits >>= 64) length += 64;
    return length + (digits ? 64 - __builtin_clzll((uint64_t)digits) : 0);
}

static struct exact take_apart(long double value) {
    int exponent;
    long double fraction = frexpl(fabsl(value), &exponent);
    return (struct exact){signbit(value), (unsigned __int128)ldexpl(fraction, LDBL_MANT_DIG), exponent - LDBL_MANT_DIG};
}

/* Bits that fall off the end leave their trace in the last one. */
static wide shift_right(wide digits, int count) {
    if (count >= WIDTH) return digits != 0;
    return digits >> count | (wide)(digits >> count << count != digits);
}

static struct exact to_top(struct exact number) {
    int shift = WIDTH - 2 - length_of(number.digits);
    return (struct exact){number.is_negative, number.digits << shift, number.exponent - shift};
}

/* Neither is zero. */
static struct exact add(struct exact a, struct exact b) {
    a = to_top(a);
    b = to_top(b);
    if (a.exponent < b.exponent || (a.exponent == b.exponent && a.digits < b.digits)) return add(b, a);
    wide smaller = shift_right(b.digits, a.exponent - b.exponent);
    a.digits = a.is_negative == b.is_negative ? a.digits + smaller : a.digits - smaller;
    if (a.digits == 0) a.is_negative = false;
    return a;
}

/* To nearest, and to even at a tie. The result is exact as a long double, unless it overflows. */
static long double round_to(struct exact number, struct format format) {
    int excess = MAXIMUM(length_of(number.digits) - format.digits, format.lowest_exponent - number.exponent);
    if (excess > 0) {
        wide with_two_bits = excess >= 2 ? shift_right(number.digits, excess - 2) : number.digits << 1;
        unsigned last_three = (unsigned)with_two_bits & 7;
        number.digits = (with_two_bits >> 2) + (last_three == 3 || last_three >= 6);
        number.exponent += excess;
    }
    long double magnitude = scalbnl((unsigned __int128)number.digits, number.exponent);
    return number.is_negative ? -magnitude : magnitude;
}

static long double multiply_add(long double x, long double y, long double z, struct format format) {
    if (!isfinite(x) || !isfinite(y) || x == 0 || y == 0) return x * y + z;
    if (!isfinite(z)) return z;
    struct exact a = take_apart(x), b = take_apart(y);
    struct exact product = {a.is_negative != b.is_negative, a.digits * b.digits, a.exponent + b.exponent};
    return round_to(z == 0 ? product : add(product, take_apart(z)), format);
}

long double fmal(long double x, long double y, long double z) { return multiply_add(x, y, z, long_double_format); }
ALSO_NAMED(fmal, fmaf128);

double fma(double x, double y, double z) { return multiply_add(x, y, z, double_format); }

float fmaf(float x, float y, float z) {
    /* The product is exact as a double. The sum is rounded to odd, which makes rounding it again harmless. */
    double product = (double)x * y, sum = product + z;
    if (!isfinite(sum)) return sum;
    double from_z = sum - product, error = (product - (sum - from_z)) + (z - from_z);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (error != 0 && bits % 2 == 0) bits += (error > 0) == (sum > 0) ? 1 : -1;
    memcpy(&sum, &bits, sizeof sum);
    return sum;
}
