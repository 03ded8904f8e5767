/* Variadic functions get their arguments through pointers with fixed parameters. */
#include <stdarg.h>
#include <stdio.h>

static int add(int count, ...) {
    va_list list;
    va_start(list, count);
    int sum = 0;
    while (count--) sum += va_arg(list, int);
    va_end(list);
    return sum;
}

static int add_mixed(int first, ...) {
    va_list list;
    va_start(list, first);
    int second = va_arg(list, int);
    long long third = va_arg(list, long long);
    int fourth = va_arg(list, int);
    va_end(list);
    return first + second + (int)(third >> 32) + fourth;
}

int main(void) {
    int (*volatile print_two)(const char *, int, int) = (void *)printf;
    int (*volatile print_long)(const char *, long long) = (void *)printf;
    int (*volatile add_three)(int, int, int, int) = (void *)add;
    int (*volatile mixed)(int, int, long long, int) = (void *)add_mixed;
    /* This caller lays the arguments out itself. */
    void (*volatile without_result)(const char *, ...) = (void *)printf;

    print_two("%d %d\n", 11, 22);
    print_long("%lld\n", 1LL << 40);
    without_result("%d %d\n", add_three(3, 100, 20, 3), mixed(1, 20, 300LL << 32, 4000));
}
