/* A library uses the program's function and variable, and the program overrides some of the library's. */
#include <stdio.h>

int value = 5;
int hook(int x) { return x + 1; }

int overridden_value = 2;
int overridden(void) { return 2; }
int overridden_weak(void) { return 2; }
int public_name(void) { return 2; }
int hidden(void) { return 2; }

void report(void);
int (*address_of_hook(void))(int);
int (*address_of_puts(void))(const char *);
void (*address_of_report(void))(void);

int main(void) {
    report();
    printf("one address: %d %d %d\n", address_of_hook() == hook, address_of_puts() == puts, address_of_report() == report);
}
