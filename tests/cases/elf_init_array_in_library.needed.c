#include <stdio.h>

char **library_arguments;

static void start(int argc, char **argv) {
    library_arguments = argv;
    printf("library starts with %d\n", argc);
}

static void end(void) { puts("library ends"); }

__attribute__((used, section(".init_array"))) static void (*start_entry)(int, char **) = start;
__attribute__((used, section(".fini_array"))) static void (*end_entry)(void) = end;
