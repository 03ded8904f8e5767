/* Compares the C library's own arithmetic with that of wasi-libc and the compiler, on numbers
   chosen to cancel, overflow and underflow. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

double our_fma(double, double, double);
float our_fmaf(float, float, float);
long double our_fmal(long double, long double, long double);
uint32_t __mpn_addmul_1(uint32_t *sum, const uint32_t *digits, size_t count, uint32_t factor);

static uint64_t random_bits(void) {
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static double random_number(void) {
    int exponent = random_bits() % 2 ? random_bits() % 60 : random_bits() % 2100 - 1140;
    return ldexp((int64_t)random_bits() >> random_bits() % 64, exponent - 63);
}

static int is_same(long double a, long double b) { return a == b || (isnan(a) && isnan(b)); }

/* wasi-libc's fmaf rounds some ties the wrong way. A long double is wide enough for these numbers. */
static float expected_fmaf(float x, float y, float z) { return (long double)x * y + z; }

static int carries_agree(void) {
    uint32_t factor = random_bits() | -(random_bits() % 2);
    uint64_t digits = random_bits() | -(random_bits() % 2), sum = random_bits() | -(random_bits() % 2);
    unsigned __int128 expected = (unsigned __int128)digits * factor + sum;
    uint32_t limbs[2], sum_limbs[2];
    memcpy(limbs, &digits, sizeof limbs);
    memcpy(sum_limbs, &sum, sizeof sum);
    return __mpn_addmul_1(sum_limbs, limbs, 2, factor) == expected >> 64 && memcmp(sum_limbs, &expected, sizeof sum) == 0;
}

int main(void) {
    int agreed = 0;
    for (int round = 0; round < 20000; round++) {
        double x = random_number(), y = random_number(), z = round % 2 ? random_number() : -x * y;
        /* A product of doubles is exact as a long double. */
        agreed += is_same(our_fma(x, y, z), fma(x, y, z)) && is_same(our_fmal(x, y, z), (long double)x * y + z) &&
                  is_same(our_fmaf(x, y, z), expected_fmaf(x, y, z)) && carries_agree();
    }
    printf("%d agree", agreed);
}
