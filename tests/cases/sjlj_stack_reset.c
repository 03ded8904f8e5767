/* A longjmp gives back the stack that its function took since setjmp, and no more than that. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 20000 };
static jmp_buf env;
static volatile int size = 1000, rounds;

__attribute__((noinline)) static void fill_and_jump(char *bytes) {
    memset(bytes, 1, size);
    longjmp(env, 1);
}

__attribute__((noinline)) static int out_of_array(void) {
    rounds = 0;
    setjmp(env);
    if (rounds++ < ROUNDS) {
        volatile char bytes[size];
        bytes[0] = 1;
        longjmp(env, 1);
    }
    return rounds;
}

__attribute__((noinline)) static int out_of_alloca(void) {
    for (rounds = 0; rounds < ROUNDS; rounds++) {
        if (!setjmp(env)) fill_and_jump(__builtin_alloca(size));
    }
    return rounds;
}

/* Returns how many bytes of the array that was there before setjmp are intact. */
__attribute__((noinline)) static int within_array(void) {
    volatile char outer[size];
    for (int i = 0; i < size; i++) outer[i] = 7;
    for (rounds = 0; rounds < ROUNDS; rounds++) {
        if (setjmp(env)) continue;
        char inner[size];
        fill_and_jump(inner);
    }
    int intact = 0;
    for (int i = 0; i < size; i++) intact += outer[i] == 7;
    return intact;
}

int main(void) {
    printf("%d\n", out_of_array());
    printf("%d\n", out_of_alloca());
    printf("%d\n", within_array());
}
