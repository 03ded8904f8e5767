#include <stdarg.h>

int library_adds(int a, int b) { return a + b; }

int library_sums(int count, ...) {
    va_list numbers;
    va_start(numbers, count);
    int sum = 0;
    while (count-- > 0) sum += va_arg(numbers, int);
    va_end(numbers);
    return sum;
}

void library_visits(void (*visit)(int, int, int)) { visit(7, 8, 9); }

int of_program(int value, int surplus);

int library_calls_by_name(void) { return of_program(5, 6); }
