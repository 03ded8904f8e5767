/* Calls through pointers with too many or too few parameters, or another result, work. */
#include <stdio.h>

static int calls;
static void no_arguments(void) { calls++; }
static int twice(int x) { return 2 * x; }
static int first_only(int x, int unused) { (void)unused; return x + 1; }
static long long wide(long long x) { return x << 33; }
static double halve(double x) { return x / 2; }

static void *volatile pointers[] = {no_arguments, twice, first_only, wide, halve};

int main(void) {
    ((int (*)(int, char *))pointers[0])(1, "surplus");
    ((void (*)(int))pointers[1])(1);
    printf("%d %d\n", calls, ((int (*)(int, int, int))pointers[1])(21, 0, 0));
    printf("%d\n", ((int (*)(int))pointers[2])(6));
    printf("%lld\n", ((long long (*)(long long, int))pointers[3])(3, 9));
    printf("%.1f\n", ((double (*)(double, int))pointers[4])(5, 9));
    printf("%d\n", ((int (*)(int))pointers[1])(4));
    return 0;
}
