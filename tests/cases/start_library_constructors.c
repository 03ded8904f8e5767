/* A needed library's constructor runs once, with libc ready, before the executable's; a dlopened
   library's runs in dlopen. */
#include <dlfcn.h>
#include <stdio.h>

const char *library_word(void);

__attribute__((constructor)) static void before(void) { printf("executable sees %s\n", library_word()); }

int main(void) {
    puts("main");
    return dlopen("./plugin.so", RTLD_NOW) == NULL;
}
