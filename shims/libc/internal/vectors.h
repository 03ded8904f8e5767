/* Looking at sixteen bytes at once. Memory is protected by pages, so a load that stays within a page
   with a byte that the caller owns is safe, whatever else it covers. */
#pragma once
#include <wasm_simd128.h>

#include "base.h"

enum { VECTOR = 16 };

/* Bit n is for byte n. */
typedef uint32_t byte_mask;

static inline v128_t load_vector(const void *address) { return wasm_v128_load(address); }

static inline byte_mask equal_bytes(v128_t a, v128_t b) { return wasm_i8x16_bitmask(wasm_i8x16_eq(a, b)); }

static inline byte_mask zero_bytes(v128_t bytes) { return equal_bytes(bytes, wasm_i8x16_splat(0)); }

static inline byte_mask unequal_bytes(v128_t a, v128_t b) { return equal_bytes(a, b) ^ 0xffff; }

static inline size_t first_of(byte_mask mask) { return __builtin_ctz(mask); }

static inline size_t room_in_page(const void *address) { return PAGE - (uintptr_t)address % PAGE; }

/* The first byte at or after `text` that is `wanted` or zero. */
__attribute__((always_inline)) static inline char *find_byte_or_end(const char *text, v128_t wanted, bool is_zero) {
    /* The lesser of a byte and its difference from the wanted one is zero for both. */
#define STOPS(bytes) (is_zero ? (bytes) : wasm_u8x16_min((bytes), wasm_v128_xor((bytes), wanted)))
    const char *block = __builtin_align_down(text, VECTOR);
    byte_mask found = zero_bytes(STOPS(load_vector(block))) >> (text - block);
    if (found) return (char *)text + first_of(found);
    block += VECTOR;
    /* Four vectors at once stay within a page only from a multiple of their size on. */
#pragma clang loop unroll(full)
    for (int step = 0; step < 4; step++, block += VECTOR) {
        if ((found = zero_bytes(STOPS(load_vector(block))))) return (char *)block + first_of(found);
    }
    for (block = __builtin_align_down(block, 4 * VECTOR);; block += 4 * VECTOR) {
        v128_t a = STOPS(load_vector(block)), b = STOPS(load_vector(block + VECTOR));
        v128_t c = STOPS(load_vector(block + 2 * VECTOR)), d = STOPS(load_vector(block + 3 * VECTOR));
        if (wasm_i8x16_all_true(wasm_u8x16_min(wasm_u8x16_min(a, b), wasm_u8x16_min(c, d)))) continue;
        uint64_t all = zero_bytes(a) | zero_bytes(b) << 16 | (uint64_t)(zero_bytes(c) | zero_bytes(d) << 16) << 32;
        return (char *)block + __builtin_ctzll(all);
    }
#undef STOPS
}

static inline char *find_end(const char *text) { return find_byte_or_end(text, wasm_i8x16_splat(0), true); }
