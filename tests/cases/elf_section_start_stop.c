// The linker gathers a table from a named section, which code reaches only by __start_ and __stop_.
#include <stdio.h>

struct command {
    const char *name;
    int (*run)(int);
};

static int twice(int x) { return 2 * x; }
static int square(int x) { return x * x; }
static int negate(int x) { return -x; }

#define COMMAND(f) __attribute__((used, section("commands"))) static const struct command f##_row = {#f, f}
COMMAND(twice);
COMMAND(square);
COMMAND(negate);

// Neither a zero nor an entry without `used` may be lost.
__attribute__((used, section("counters"))) static int zero;
__attribute__((section("counters"))) int five = 5;

extern const struct command __start_commands[], __stop_commands[];
extern int __start_counters[], __stop_counters[];
extern const struct command __start_absent[] __attribute__((weak)), __stop_absent[] __attribute__((weak));

int main(void) {
    int rows = 0, sum = 0, letters = 0;
    for (const struct command *command = __start_commands; command < __stop_commands; command++) {
        rows++;
        sum += command->run(5);
        letters += command->name[0];
    }
    printf("rows %d sum %d letters %d\n", rows, sum, letters);

    int total = 0;
    for (int *counter = __start_counters; counter < __stop_counters; counter++) total += ++*counter;
    printf("counters %d total %d\n", (int)(__stop_counters - __start_counters), total);
    printf("absent %d\n", (int)(__stop_absent - __start_absent));
}
