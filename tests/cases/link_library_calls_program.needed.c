#include <stdio.h>

extern int value;
int hook(int);
static int (*const in_data)(int) = hook;
int *volatile pointer_in_data = &value;

int overridden_value = 1;
__attribute__((noinline)) int overridden(void) { return value / 5; }
__attribute__((weak)) int overridden_weak(void) { return 1; }
__attribute__((visibility("hidden"), noinline)) int hidden(void) { return value / 5; }
__attribute__((visibility("hidden"), noinline)) int private_name(void) { return value / 5; }
extern int public_name(void) __attribute__((weak, alias("private_name")));

extern int absent_value __attribute__((weak));
int absent(void) __attribute__((weak));

void report(void) {
    printf("the program's: %d %d %d %d\n", value, *pointer_in_data, hook(41), in_data(1));
    printf("overridden: %d %d %d %d\n", overridden_value, overridden(), overridden_weak(), public_name());
    printf("private: %d %d\n", hidden(), private_name());
    printf("absent: %d %d\n", !&absent_value, !absent);
}

int (*address_of_hook(void))(int) { return hook; }
int (*address_of_puts(void))(const char *) { return puts; }
void (*address_of_report(void))(void) { return report; }
