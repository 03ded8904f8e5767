/* A step of the long arithmetic behind strtod and printf. Lind's loses a carry. */
#include <stddef.h>
#include <stdint.h>

/* Adds `digits` times `factor` to `sum`, and returns the carry. */
uint32_t __mpn_addmul_1(uint32_t *sum, const uint32_t *digits, size_t count, uint32_t factor) {
    uint64_t carry = 0;
    for (size_t index = 0; index < count; index++) {
        carry += (uint64_t)digits[index] * factor + sum[index];
        sum[index] = carry;
        carry >>= 32;
    }
    return carry;
}
