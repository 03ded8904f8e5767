#include <stdio.h>

static int total;
static __thread int own = 100;

__attribute__((constructor)) static void construct(void) { puts("constructor"); }

int count(void) { return 1000 * ++total + ++own; }
