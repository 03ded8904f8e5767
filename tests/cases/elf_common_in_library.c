// A common symbol gives way to a library's definition, but not to a smaller common one. Flags: -fcommon
#include <stdio.h>

int initialised, table[1000], after_table;

int last_in_library(void);

int main(void) {
    for (int i = 0; i < 1000; i++) table[i] = i;
    printf("%d %d %d\n", initialised, last_in_library(), after_table);
}
