/* strtold reads every form of number, with more range and precision than a double has. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *texts[] = {"1.25", " -3x", "0.1", ".5e1", "1e", "9007199254740993", "-0", "0x1.8p-3", "0x", "1e4000",
                           "25e-4001", "1e99999", "1e-99999", "-inf", "nan", "word",
                           "123456789012345678901234567890123456789012345.678e-40"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *end;
        errno = 0;
        long double value = strtold(texts[i], &end);
        int is_out_of_range = errno == ERANGE;
        /* Lind's printf is not to be trusted with a long double. */
        printf("%.17g %g %g %d [%s] %d\n", (double)value, (double)(value * 1e-4000L), (double)(value * 1e4000L),
               value == 9007199254740993.0L || value == 0.1L, end, is_out_of_range);
    }
    return 0;
}
