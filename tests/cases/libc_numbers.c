/* long double, libm's errno, and the size types. Only what x87's long double can hold is compared. */
#include "check.h"

#include <complex.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <wchar.h>

#define HAS_TYPE(value, type) _Generic(value, type: 1, default: 0)

_Static_assert(HAS_TYPE((ssize_t)0, long) && HAS_TYPE((intptr_t)0, long) && HAS_TYPE((uintptr_t)0, size_t), "types");
_Static_assert(HAS_TYPE(SIZE_MAX, size_t) && HAS_TYPE(PTRDIFF_MAX, ptrdiff_t) && HAS_TYPE(SSIZE_MAX, ssize_t), "limits");
_Static_assert(HAS_TYPE(UINTPTR_MAX, uintptr_t) && HAS_TYPE(INTPTR_MIN, intptr_t) && sizeof PRIxPTR == sizeof "lx", "pointers");

static volatile long double tenth = 0.1L, three = 3, zero = 0;

static void classification(void) {
    for (int numerator = 1; numerator <= 1000; numerator++) CHECK(fpclassify(numerator / (7 * three)) == FP_NORMAL && !isnan(numerator / three));
    CHECK(isnan(zero / zero) && isinf(-1 / zero) && signbit(-zero) && !signbit(tenth) && fpclassify(LDBL_MIN / three) == FP_SUBNORMAL);
}

static void text(void) {
    char digits[64];
    long double scanned = 0;
    printf("%.10Lf %.15Le %Lg %Lg %Lf\n", tenth, 1 / three, 1e4000L, -1 / zero, 2.5L);
    printf("%.0f %.0f %.2f %.17g\n", 0.5, 1.5, 2.675, strtod("0.1", NULL));
    fflush(stdout);
    CHECK(sscanf("2.625", "%Lf", &scanned) == 1 && scanned == 2.625L && wcstold(L"0.1", NULL) == tenth && strtold("1e-4000", NULL) == 1e-4000L);
    CHECK(sprintf(digits, "%La", 1 / three) > 0 && strtold(digits, NULL) == 1 / three);
    CHECK(sprintf(digits, "%.*Lg", DECIMAL_DIG, tenth / 7) > 0 && strtold(digits, NULL) == tenth / 7);
    CHECK(strfroml(digits, sizeof digits, "%.3f", tenth) == 5 && strcmp(digits, "0.100") == 0);
}

static void functions(void) {
    int exponent;
    long double whole;
    printf("%.15Lf %.15Lf %.15Lf %.15Lf\n", logl(1 + tenth), expl(tenth), powl(three, tenth), sqrtl(three));
    printf("%.15Lf %.15Lf %.15Lf %.15Lf\n", sinl(three), atanl(three), atan2l(tenth, three), acosl(tenth));
    printf("%.15Lf %.15Lf %.15Lf %.15Lf\n", cbrtl(three), tgammal(tenth), erfl(tenth), cimagl(cexpl(I * tenth)));
    fflush(stdout);
    CHECK(frexpl(8 * three, &exponent) == 0.75L && exponent == 5 && scalbnl(three, 2) == 12 && modfl(three + 0.5L, &whole) == 0.5L);
    CHECK(fmodl(10, three) == 1 && rintl(three + 0.5L) == 4 && floorl(-tenth) == -1 && llroundl(three + 0.5L) == 4);
    CHECK(nextafterl(zero + 1, 2) == 1 + LDBL_EPSILON && nexttoward(zero + 1, 1 + LDBL_EPSILON) == 1 + DBL_EPSILON);
    CHECK(remainder(5, three) == -1 && significand(4 * three) == 1.5);
}

static void one_rounding(void) {
    volatile double above = 1 + DBL_EPSILON, below = 1 - DBL_EPSILON;
    volatile long double wide = 1 + LDBL_EPSILON;
    CHECK(fma(above, below, -1) == -DBL_EPSILON * DBL_EPSILON && fmal(wide, wide, -1 - 2 * LDBL_EPSILON) == LDBL_EPSILON * LDBL_EPSILON);
    CHECK(fegetround() == FE_TONEAREST && feraiseexcept(FE_INVALID) == 0 && fetestexcept(FE_INVALID) == FE_INVALID);
}

static void libm_sets_errno(void) {
    volatile double negative = -1, result;
    errno = 0;
    result = log(negative);
    CHECK(errno == EDOM && isnan(result));
    errno = 0;
    result = sqrt(negative);
    CHECK(errno == EDOM);
    errno = 0;
    result = expl(100000 * three);
    CHECK(errno == ERANGE);
}

static void extremes_and_steps(void) {
    volatile double two = 2, not_a_number = NAN;
    CHECK(fmax(two, 3) == 3 && fmin(two, 3) == 2 && fmax(not_a_number, two) == 2 && fmin(two, not_a_number) == 2);
    CHECK(fmaxf(two, 3) == 3 && fminf(two, 3) == 2 && fminf(not_a_number, two) == 2);
    CHECK(scalb(two, 3) == 16 && scalbf(0, two * 1e30) == 0 && isinf(scalb(two, 1e30)) && isnan(scalb(two, 0.5)));
    CHECK(sqrtl(two / 2 + 4 * LDBL_EPSILON) == 1 + 2 * LDBL_EPSILON && sqrtl(two * 0x1p-1000L * 18) == 6 * 0x1p-500L);
    CHECK(nexttowardl(two, 3) == 2 + 2 * LDBL_EPSILON && (finitel)(two) && !(isinfl)(two));
}

int main(void) {
    RUN(classification);
    RUN(text);
    RUN(functions);
    RUN(one_rounding);
    RUN(libm_sets_errno);
    RUN(extremes_and_steps);
}
