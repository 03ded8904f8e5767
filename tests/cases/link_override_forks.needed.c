#include <stdlib.h>

__attribute__((weak)) int leaf(int x) { return x; }

int twice_leaf(int x) { return 2 * leaf(x) + x; }

int look_at_environment(void) { return getenv("X") != NULL; }
