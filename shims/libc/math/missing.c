/* Functions that Lind's libm lacks. */
#include <math.h>

/* It lies behind remainder and drem. */
double __ieee754_remainder(double dividend, double divisor) {
    int quotient;
    return remquo(dividend, divisor, &quotient);
}

double significand(double value) { return significandl(value); }

float significandf(float value) { return significandl(value); }
