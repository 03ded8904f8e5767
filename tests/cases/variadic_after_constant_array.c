/* An array whose length is constant only to the compiler makes a function reload the base of its frame
   from memory. A variadic call after that is still a proper one. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) total += va_arg(list, int);
    va_end(list);
    return total;
}

int main(int argc, char **argv) {
    {
        const unsigned size = 141 % 300 + 1;
        char text[size];
        strcpy(text, "array");
        puts(text);
    }
    printf("%d\n", sum(2, 40, argc));
}
