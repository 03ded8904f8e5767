/* A library calls its own exported and static functions through the wrong types, and forks in one. */
#include <stdio.h>

int call_miscast(int value);

int main(void) {
    printf("%d\n", call_miscast(20));
    return 0;
}
