/* The mock sysroot's crt1.o. */
int __main_void(void);

__attribute__((export_name("_start"))) int _start(void) { return __main_void(); }
