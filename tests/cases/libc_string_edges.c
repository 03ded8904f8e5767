/* The string functions agree with plain loops at every length and alignment, right up to pages that cannot be read. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, SIZE = 2 * PAGE };

/* Through pointers, so that the compiler cannot answer for the library. */
static size_t (*volatile length_of)(const char *) = strlen;
static size_t (*volatile length_within)(const char *, size_t) = strnlen;
static char *(*volatile find_in_string)(const char *, int) = strchr;
static void *(*volatile find_in_memory)(const void *, int, size_t) = memchr;
static char *(*volatile find_part)(const char *, const char *) = strstr;
static int (*volatile compare_memory)(const void *, const void *, size_t) = memcmp;
static int (*volatile compare_strings)(const char *, const char *) = strcmp;
static int (*volatile compare_prefixes)(const char *, const char *, size_t) = strncmp;
static char *(*volatile copy_string)(char *, const char *) = stpcpy;

static int checks, faults;

#define CHECK(condition) (checks++, (condition) || (faults++ < 10 && printf("%s at length %zu\n", #condition, length)))

static char *guarded_pages(void) {
    char *pages = mmap(NULL, SIZE + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, SIZE, PROT_READ | PROT_WRITE);
    return pages + PAGE;
}

static char *plain_strstr(char *text, const char *part) {
    for (;; text++) {
        size_t length = 0;
        while (part[length] && part[length] == text[length]) length++;
        if (!part[length]) return text;
        if (!*text) return NULL;
    }
}

static void check_pair(char *a, char *b, size_t length) {
    for (size_t place = 0; place < length; place++) a[place] = 'a' + (rand() % 8 == 0) + (rand() % 8 == 0);
    a[length] = 0;
    CHECK(copy_string(b, a) == b + length);
    CHECK(length_of(a) == length && length_within(a, SIZE_MAX) == length && length_within(a, length / 2) == length / 2);
    CHECK(!find_in_string(a, '!') && find_in_string(a, 0) == a + length && !find_in_memory(a, 0, length));
    CHECK(!compare_strings(a, b) && !compare_memory(a, b, length + 1) && !compare_prefixes(a, b, length + 99));
    static const char *const parts[] = {"", "c", "bc", "abca", "aaaaaaaaaaaac", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"};
    for (int index = 0; index < 6; index++) CHECK(find_part(a, parts[index]) == plain_strstr(a, parts[index]));
    if (length == 0) return;

    size_t place = rand() % 2 ? length - 1 : rand() % length;
    a[place] = '\xe9';
    CHECK(find_in_string(a, 0xe9) == a + place && find_in_memory(a, '\xe9', SIZE_MAX) == a + place);
    CHECK(!find_in_memory(a, 0xe9, place) && find_in_memory(a, 0xe9, place + 1) == a + place);
    CHECK(compare_strings(a, b) > 0 && compare_strings(b, a) < 0 && compare_memory(b, a, length) < 0);
    CHECK(!compare_prefixes(a, b, place) && compare_prefixes(a, b, place + 1) > 0 && !compare_memory(a, b, place));
}

int main(void) {
    char *first = guarded_pages(), *second = guarded_pages();
    for (size_t length = 0; length < SIZE - 200; length += length < 200 ? 1 : 997) {
        for (size_t shift = 0; shift < 70; shift += length < 200 ? 1 : 23) {
            /* What lies around a string must not count. */
            memset(first, shift % 2 ? '!' : 0, SIZE);
            check_pair(first + SIZE - length - 1, second + shift, length);
            check_pair(first + shift, second + SIZE - length - 1, length);
            if (length < 200) check_pair(first + PAGE - shift, second + PAGE - shift / 3, length);
        }
    }
    printf("%d faults in %s checks\n", faults, checks > 100000 ? "many" : "few");
}
