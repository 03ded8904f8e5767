// A library's entries run around the program's, and its constructors get the program's arguments.
#include <stdio.h>

extern char **library_arguments;

static void first(void) { puts("before all"); }
__attribute__((used, section(".preinit_array"))) static void (*first_entry)(void) = first;

__attribute__((constructor)) static void start(void) { puts("program starts"); }
__attribute__((destructor)) static void end(void) { puts("program ends"); }

int main(int argc, char **argv) { printf("same arguments %d\n", library_arguments == argv); }
