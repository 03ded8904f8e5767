/* A C program opens a C++ library that throws and catches. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *library = dlopen("./plugin.so", RTLD_NOW);
    if (!library) return 1;
    int (*parse)(const char *) = (int (*)(const char *))dlsym(library, "parse");
    printf("%d %d\n", parse("42"), parse("none"));
    return 0;
}
