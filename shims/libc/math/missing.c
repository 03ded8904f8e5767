/* Functions that Lind's libm lacks, or that call themselves there. */
#include <math.h>

/* It lies behind remainder and drem. */
double __ieee754_remainder(double dividend, double divisor) {
    int quotient;
    return remquo(dividend, divisor, &quotient);
}

double significand(double value) { return significandl(value); }

float significandf(float value) { return significandl(value); }

/* A NaN counts as absent, and minus zero as less than zero. */
double fmax(double a, double b) { return isnan(a) ? b : isnan(b) ? a : __builtin_wasm_max_f64(a, b); }

double fmin(double a, double b) { return isnan(a) ? b : isnan(b) ? a : __builtin_wasm_min_f64(a, b); }

float fmaxf(float a, float b) { return isnan(a) ? b : isnan(b) ? a : __builtin_wasm_max_f32(a, b); }

float fminf(float a, float b) { return isnan(a) ? b : isnan(b) ? a : __builtin_wasm_min_f32(a, b); }

/* They lie behind scalb, which sets errno. */
long double __ieee754_scalbl(long double value, long double power) {
    enum { BEYOND_ANY_RANGE = 1 << 16 };
    if (isnan(value) || isnan(power)) return value * power;
    if (isinf(power)) return power > 0 ? value * power : value / -power;
    if (power != rintl(power)) return NAN;
    return scalbnl(value, fmaxl(-BEYOND_ANY_RANGE, fminl(power, BEYOND_ANY_RANGE)));
}

double __ieee754_scalb(double value, double power) { return __ieee754_scalbl(value, power); }

float __ieee754_scalbf(float value, float power) { return __ieee754_scalbl(value, power); }
