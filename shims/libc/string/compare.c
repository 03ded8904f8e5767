/* Each returns the difference of the first bytes that differ, as glibc's do. */
#include "vectors.h"

static inline int difference_at(const void *a, const void *b, size_t place) {
    return ((const unsigned char *)a)[place] - ((const unsigned char *)b)[place];
}

int memcmp(const void *first, const void *second, size_t size) {
    const char *a = first, *b = second;
    if (size < VECTOR) {
        if (size > 0 && room_in_page(a) >= VECTOR && room_in_page(b) >= VECTOR) {
            size_t place = first_of(unequal_bytes(load_vector(a), load_vector(b)) | 1 << size);
            return place < size ? difference_at(a, b, place) : 0;
        }
        for (size_t place = 0; place < size; place++) {
            if (a[place] != b[place]) return difference_at(a, b, place);
        }
        return 0;
    }
    size_t done = 0;
#define DIFFERING(offset) wasm_v128_xor(load_vector(a + done + (offset)), load_vector(b + done + (offset)))
    for (; size - done > 4 * VECTOR; done += 4 * VECTOR) {
        v128_t early = wasm_v128_or(DIFFERING(0), DIFFERING(VECTOR));
        if (wasm_v128_any_true(wasm_v128_or(early, wasm_v128_or(DIFFERING(2 * VECTOR), DIFFERING(3 * VECTOR))))) break;
    }
#undef DIFFERING
    byte_mask differs;
    for (; size - done > VECTOR; done += VECTOR) {
        if ((differs = unequal_bytes(load_vector(a + done), load_vector(b + done)))) {
            return difference_at(a, b, done + first_of(differs));
        }
    }
    done = size - VECTOR;
    differs = unequal_bytes(load_vector(a + done), load_vector(b + done));
    return differs ? difference_at(a, b, done + first_of(differs)) : 0;
}

/* Zero in each byte where the strings differ or end. */
static inline v128_t stops(const char *a, const char *b) {
    v128_t bytes = load_vector(a);
    return wasm_v128_and(bytes, wasm_i8x16_eq(bytes, load_vector(b)));
}

/* Goes page by page: vectors as far as both strings stay in theirs, and then bytes across the edge. */
__attribute__((noinline)) static int compare_long(const char *a, const char *b, size_t longest) {
    for (size_t done = 0; done < longest;) {
        size_t end = done + MINIMUM(MINIMUM(room_in_page(a + done), room_in_page(b + done)), longest - done);
        for (; end - done >= 4 * VECTOR; done += 4 * VECTOR) {
            const char *x = a + done, *y = b + done;
            v128_t early = wasm_u8x16_min(stops(x, y), stops(x + VECTOR, y + VECTOR));
            v128_t late = wasm_u8x16_min(stops(x + 2 * VECTOR, y + 2 * VECTOR), stops(x + 3 * VECTOR, y + 3 * VECTOR));
            if (!wasm_i8x16_all_true(wasm_u8x16_min(early, late))) break;
        }
        for (; end - done >= VECTOR; done += VECTOR) {
            byte_mask found = zero_bytes(stops(a + done, b + done));
            if (found) return difference_at(a, b, done + first_of(found));
        }
        for (; done < end; done++) {
            if (a[done] != b[done] || !a[done]) return difference_at(a, b, done);
        }
    }
    return 0;
}

/* Most comparisons end within one vector. */
__attribute__((always_inline)) static inline int compare(const char *a, const char *b, size_t longest) {
    if (room_in_page(a) >= VECTOR && room_in_page(b) >= VECTOR) {
        size_t place = first_of(zero_bytes(stops(a, b)) | 1 << VECTOR);
        if (place >= longest) return 0;
        if (place < VECTOR) return difference_at(a, b, place);
    }
    return compare_long(a, b, longest);
}

int strcmp(const char *a, const char *b) { return compare(a, b, SIZE_MAX); }

int strncmp(const char *a, const char *b, size_t longest) { return longest > 0 ? compare(a, b, longest) : 0; }
