/* Lind's libc has only the portable versions of these, which take a word or a byte at a time. */
#include "vectors.h"

size_t strlen(const char *text) { return find_end(text) - text; }

char *strchrnul(const char *text, int wanted) { return find_byte_or_end(text, wasm_i8x16_splat(wanted), false); }

char *strchr(const char *text, int wanted) {
    char *found = find_byte_or_end(text, wasm_i8x16_splat(wanted), false);
    return *found == (char)wanted ? found : NULL;
}

/* The size may overstate the object, as long as the byte is in it. */
void *memchr(const void *start, int wanted, size_t size) {
    if (size == 0) return NULL;
    v128_t pattern = wasm_i8x16_splat(wanted);
    const char *block = __builtin_align_down((const char *)start, VECTOR);
    size_t offset = 0;
    byte_mask found = equal_bytes(load_vector(block), pattern) >> ((const char *)start - block);
    if (!found) {
        /* No object reaches the end of memory, so this cannot wrap. */
        size = MINIMUM(size, -(uintptr_t)start - 4 * VECTOR);
        offset = block + VECTOR - (const char *)start;
        for (block += VECTOR; offset < size; block += VECTOR, offset += VECTOR) {
            if ((found = equal_bytes(load_vector(block), pattern))) break;
            if ((uintptr_t)block % (4 * VECTOR) == 3 * VECTOR) break;
        }
    }
    if (!found && offset < size) {
        for (block += VECTOR, offset += VECTOR; offset < size; block += 4 * VECTOR, offset += 4 * VECTOR) {
            v128_t a = wasm_i8x16_eq(load_vector(block), pattern), b = wasm_i8x16_eq(load_vector(block + VECTOR), pattern);
            v128_t c = wasm_i8x16_eq(load_vector(block + 2 * VECTOR), pattern);
            v128_t d = wasm_i8x16_eq(load_vector(block + 3 * VECTOR), pattern);
            if (!wasm_v128_any_true(wasm_v128_or(wasm_v128_or(a, b), wasm_v128_or(c, d)))) continue;
            byte_mask early = wasm_i8x16_bitmask(a) | wasm_i8x16_bitmask(b) << 16;
            found = early ?: wasm_i8x16_bitmask(c) | wasm_i8x16_bitmask(d) << 16;
            offset += early ? 0 : 2 * VECTOR;
            break;
        }
    }
    return found && offset + first_of(found) < size ? (char *)start + offset + first_of(found) : NULL;
}

size_t strnlen(const char *text, size_t longest) {
    const char *end = memchr(text, 0, longest);
    return end ? (size_t)(end - text) : longest;
}

char *glibc_strstr(const char *text, const char *part) ORIGINAL(strstr);

/* Tries the places where the first two bytes match. If those are many, glibc's takes over, whose time is linear. */
char *strstr(const char *text, const char *part) {
    if (!part[0]) return (char *)text;
    if (!part[1]) return strchr(text, part[0]);
    const char *start = text;
    v128_t first = wasm_i8x16_splat(part[0]), second = wasm_i8x16_splat(part[1]);
    const char *block = __builtin_align_down(text, VECTOR);
    byte_mask considered = 0xffff << (text - block), after_first = 0;
    for (size_t compared = 0;; block += VECTOR, considered = 0xffff) {
        v128_t bytes = load_vector(block);
        byte_mask ends = zero_bytes(bytes) & considered, firsts = equal_bytes(bytes, first) & considered;
        /* Each marks the second byte of a pair, before the end. */
        byte_mask pairs = (firsts << 1 | after_first) & equal_bytes(bytes, second) & ((ends & -ends) - 1);
        for (; pairs; pairs &= pairs - 1) {
            const char *place = block + first_of(pairs) - 1;
            size_t length = 2;
            while (part[length] && part[length] == place[length]) length++;
            if (!part[length]) return (char *)place;
            compared += length;
            if (compared > 256 + 2 * (size_t)(place - start)) return glibc_strstr(place, part);
        }
        if (ends) return NULL;
        after_first = firsts >> (VECTOR - 1);
    }
}
