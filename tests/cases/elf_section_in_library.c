// Each module has its own table between __start_ and __stop_.
#include <stdio.h>

__attribute__((used, section("rows"))) static const int row = 100;
extern const int __start_rows[], __stop_rows[];

int sum_in_library(void);

int main(void) { printf("%d row of %d, and %d\n", (int)(__stop_rows - __start_rows), *__start_rows, sum_in_library()); }
