#include <stdio.h>
#include <stdlib.h>

static int calls, start = 10, *pointer = &start;

int count(void) { return ++calls + ++*pointer; }

static void handler(void) { puts("atexit"); }

__attribute__((constructor)) static void construct(void) {
    puts("constructor");
    atexit(handler);
}
