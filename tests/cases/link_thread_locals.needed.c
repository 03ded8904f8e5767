#include <stdio.h>

extern int shared_variable;
extern __thread int of_program;
__thread int of_library = 7, table[3] = {1, 2, 3}, overridden = 1;
__thread int *initial_pointer = &shared_variable;

void print_from_library(void) { printf("%d %d %d %d\n", of_library, of_program, table[2], overridden); }
