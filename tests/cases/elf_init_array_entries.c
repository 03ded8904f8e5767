// Pointers that are placed by hand in .init_array and its relatives run, in the order of their priorities.
#include <stdio.h>
#include <stdlib.h>

#define PLACE(name) __attribute__((used, section(name), aligned(sizeof(void *))))

typedef void procedure(void);

// The optimiser could work these out at compile time, and must keep their order if it does.
static char trace[16];
static int length;
static void a(void) { trace[length++] = 'a'; }
static void b(void) { trace[length++] = 'b'; }
__attribute__((constructor(200))) static void c(void) { trace[length++] = 'c'; }
static void d(void) { trace[length++] = 'd'; }
static void e(void) { trace[length++] = 'e'; }
static void g(void) { trace[length++] = 'g'; }

static void say_registered(void) { puts("registered by a constructor"); }

static int f(int argc, char **argv) {
    trace[length++] = argc == 1 && argv[0] && !argv[1] ? 'f' : '?';
    return atexit(say_registered);
}

PLACE(".init_array") static procedure *several[] = {e, (procedure *)f, g};
PLACE(".init_array.00300") procedure *late = d;
PLACE(".init_array.150") static procedure *const early = b;
PLACE(".preinit_array") static procedure *first = a;

static void say_one(void) { puts("one"); }
static void say_two(void) { puts("two"); }
__attribute__((destructor(300))) static void say_three(void) { puts("three"); }
static void say_four(void) { puts("four"); }

PLACE(".fini_array.00200") static procedure *last = say_four;
PLACE(".fini_array") static procedure *backwards[] = {say_two, say_one};

int main(void) { printf("%s %d\n", trace, late == d); }
