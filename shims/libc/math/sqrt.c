/* The square root of a long double. glibc's rests on x86 assembly, whose stand-in loses carries. */
#include "base.h"

#include <float.h>
#include <math.h>

/* For a value from 1 up to 4, whose root has steps of LDBL_EPSILON. */
static long double reduced_root(long double value) {
    long double root = sqrt(value);
    for (int step = 0; step < 2; step++) root = (root + value / root) / 2;
    /* Tuckerman's test: the rounded root lies where its products with its neighbours enclose the value. */
    while (fmal(root, root + LDBL_EPSILON, -value) < 0) root += LDBL_EPSILON;
    while (fmal(root, root - LDBL_EPSILON, -value) >= 0) root -= LDBL_EPSILON;
    return root;
}

/* It lies behind sqrtl, which sets errno. */
long double __ieee754_sqrtl(long double value) {
    if (value < 0) return NAN;
    if (value == 0 || !isfinite(value)) return value;
    int half_exponent = ilogbl(value) >> 1;
    return scalbnl(reduced_root(scalbnl(value, -2 * half_exponent)), half_exponent);
}
ALSO_NAMED(__ieee754_sqrtl, __ieee754_sqrtf128);
