#include <stdio.h>

int table[] = {1, 2, 3};

__attribute__((weak)) int everywhere(void) { return 3; }
int calls_everywhere(void) { return everywhere(); }
int in_plugin(void) { return 30; }
int uses_libc(void) { return puts("unused"); }
