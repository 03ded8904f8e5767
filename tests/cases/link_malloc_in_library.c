/* A library's malloc comes before libc's, for libc too, and can find that one with RTLD_NEXT. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern volatile int allocations;

int main(int count, char **arguments) {
    int before = allocations;
    void *volatile direct = malloc(1);
    char *volatile by_libc = strdup(arguments[0]);
    int counted = allocations - before;
    free(direct);
    free(by_libc);
    printf("%d\n", counted);
}
