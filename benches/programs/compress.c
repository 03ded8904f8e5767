/* Compresses and restores 16 MiB of text-like data, with zlib, bzip2 or zstd. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef BZIP2
#include <bzlib.h>
typedef unsigned Size;
#define PACK(to, size, from, count) BZ2_bzBuffToBuffCompress(to, size, from, count, 9, 0, 0)
#define UNPACK(to, size, from, count) BZ2_bzBuffToBuffDecompress(to, size, from, count, 0, 0)
#elif defined ZSTD
#include <zstd.h>
typedef size_t Size;
#define PACK(to, size, from, count) ZSTD_isError(*(size) = ZSTD_compress(to, *(size), from, count, 7))
#define UNPACK(to, size, from, count) ZSTD_isError(*(size) = ZSTD_decompress(to, *(size), from, count))
#else
#include <zlib.h>
typedef uLongf Size;
#define PACK compress
#define UNPACK uncompress
#endif

enum { SIZE = 16 << 20 };

int main(void) {
    void *packed = malloc(SIZE), *restored = malloc(SIZE);
    char *text = malloc(SIZE + 16);
    unsigned state = 1;
    for (int length = 0; length < SIZE; text[length++] = ' ') {
        state = state * 1664525 + 1013904223;
        for (unsigned word = (state >> 21) * (state >> 8 & 7) + 700; word; word /= 13) text[length++] = 'a' + word % 13;
    }
    Size packed_size = SIZE, restored_size = SIZE;
    if (PACK(packed, &packed_size, (void *)text, SIZE) || UNPACK(restored, &restored_size, packed, packed_size)) return 1;
    printf("%lu bytes, %s\n", (unsigned long)packed_size, memcmp(text, restored, SIZE) ? "damaged" : "intact");
    return 0;
}
