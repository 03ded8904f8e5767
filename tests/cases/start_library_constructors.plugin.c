#include <stdio.h>

__attribute__((constructor)) static void before(void) { puts("plugin"); }
