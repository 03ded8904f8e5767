/* fadd, dmull and their like, which round to a narrower type just once. Each result is first
   rounded to odd as a long double, after which a second rounding does no harm. */
#include "base.h"

#include <math.h>

/* `error` has the sign of what the rounding to `rounded` left out. */
static long double to_odd(long double rounded, long double error) {
    unsigned __int128 bits;
    memcpy(&bits, &rounded, sizeof bits);
    if (!isfinite(rounded) || rounded == 0 || error == 0 || isnan(error) || bits % 2 == 1) return rounded;
    return nextafterl(rounded, error > 0 ? INFINITY : -INFINITY);
}

static long double odd_add(long double x, long double y) {
    long double sum = x + y, from_y = sum - x;
    return to_odd(sum, (x - (sum - from_y)) + (y - from_y));
}

static long double odd_sub(long double x, long double y) { return odd_add(x, -y); }

static long double odd_mul(long double x, long double y) { return to_odd(x * y, fmal(x, y, -(x * y))); }

static long double odd_div(long double x, long double y) {
    long double quotient = x / y, rest = fmal(-quotient, y, x);
    return to_odd(quotient, y < 0 ? -rest : rest);
}

static long double odd_sqrt(long double x) {
    long double root = sqrtl(x);
    return to_odd(root, fmal(-root, root, x));
}

static long double odd_fma(long double x, long double y, long double z) {
    /* The product and the sum are each split into a rounded part and the exact rest. */
    long double product = x * y, product_rest = fmal(x, y, -product);
    long double sum = product + z, from_z = sum - product, sum_rest = (product - (sum - from_z)) + (z - from_z);
    long double rounded = fmal(x, y, z);
    return to_odd(rounded, odd_add(sum - rounded, odd_add(sum_rest, product_rest)));
}

#define DEFINE_NARROWING(operation, parameters, arguments)                          \
    float f##operation parameters(double) { return odd_##operation arguments; }     \
    float f##operation##l parameters(long double) { return odd_##operation arguments; }  \
    double d##operation##l parameters(long double) { return odd_##operation arguments; } \
    ALSO_NAMED(f##operation##l, f32##operation##f128);                              \
    ALSO_NAMED(d##operation##l, f64##operation##f128);

#define ONE(type) (type x)
#define TWO(type) (type x, type y)
#define THREE(type) (type x, type y, type z)

DEFINE_NARROWING(add, TWO, (x, y))
DEFINE_NARROWING(sub, TWO, (x, y))
DEFINE_NARROWING(mul, TWO, (x, y))
DEFINE_NARROWING(div, TWO, (x, y))
DEFINE_NARROWING(sqrt, ONE, (x))
DEFINE_NARROWING(fma, THREE, (x, y, z))
