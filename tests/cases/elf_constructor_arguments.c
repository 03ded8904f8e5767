// Constructors get main's arguments as glibc passes them, and one that returns a value runs too.
#include <stdio.h>

extern char **environ;

static int seen_count = -1, only_count = -1, returned;
static char **seen_arguments;
static int saw_environment;

__attribute__((constructor)) static void take_all(int argc, char **argv, char **envp) {
    seen_count = argc;
    seen_arguments = argv;
    saw_environment = envp && envp == environ;
}

__attribute__((constructor(200))) void take_one(int argc) { only_count = argc; }

__attribute__((constructor)) long long return_value(void) { return returned = 7; }

__attribute__((destructor)) static int finish(void) { return puts("finished"); }

int main(int argc, char **argv) {
    printf("counts %d %d\n", seen_count == argc, only_count == argc);
    printf("arguments %d, environment %d\n", seen_arguments == argv, saw_environment);
    printf("returned %d\n", returned);
}
