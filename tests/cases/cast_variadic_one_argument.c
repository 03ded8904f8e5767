/* A miscast call with one variable argument has the very signature of its callee, and gives it that argument. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long first_of(int kind, ...) {
    va_list list;
    va_start(list, kind);
    long result = kind == 'n' ? va_arg(list, long) : kind == 'p' ? *va_arg(list, int *) : strlen(va_arg(list, char *));
    va_end(list);
    return result;
}

static long plain(int kind, const long *pair) { return kind + pair[0] + pair[1]; }

static long (*volatile with_number)(int, long) = (void *)first_of;
static long (*volatile with_pointer)(int, const void *) = (void *)first_of;
static long (*volatile proper)(int, ...) = first_of;
static long (*volatile proper_plain)(int, const long *) = plain;
static int (*volatile print_one)(const char *, int) = (void *)printf;

__attribute__((noinline)) static long written_number(void) {
    int number = 77;
    return with_pointer('p', &number);
}

__attribute__((noinline)) static long written_text(void) {
    char text[32] = "";
    snprintf(text, sizeof text, "%d", 12345);
    return with_pointer('s', text);
}

/* This looks like a list, but the callee is not variadic. */
__attribute__((noinline)) static long written_pair(void) {
    _Alignas(16) long pair[4] = {20, 300};
    return proper_plain(1, pair);
}

int main(int count, char **words) {
    printf("%ld %ld %ld\n", with_number('n', 0), with_number('n', 41 + count), with_number('n', 1 << 30));
    printf("%ld %ld %ld\n", with_pointer('s', strdup("heap")), written_number(), written_text());
    printf("%ld %ld %ld\n", proper('n', 5L), proper('n', (long)(count * 2.5), (int)(count * 0.5)), written_pair());
    print_one("%d\n", 4096);
}
