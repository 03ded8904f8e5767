/* All of libm.so. The host aborts at a library without data, and the linker keeps none that is unused. */
static volatile char data;

__attribute__((constructor)) static void use_data(void) { data = 1; }
