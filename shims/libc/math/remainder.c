/* Lind's libm lacks the function behind remainder and drem. */
#include <math.h>

double __ieee754_remainder(double dividend, double divisor) {
    int quotient;
    return remquo(dividend, divisor, &quotient);
}
