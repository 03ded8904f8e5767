/* Times one operation: `operations NAME COUNT` prints the nanoseconds that each takes. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static jmp_buf buffer;
static void nothing(void) {}
static void jump(void) { longjmp(buffer, 1); }
static void (*volatile action)(void) = nothing;

__attribute__((noinline)) static void guarded(void) {
    if (setjmp(buffer) == 0) action();
}

__attribute__((noinline)) static void rearm(int count) {
    for (volatile int i = 0; i < count; i++)
        if (setjmp(buffer) == 0) action();
}

__attribute__((noinline)) static int fork_below(int depth) {
    if (depth > 0) {
        int result = fork_below(depth - 1);
        action();
        return result + depth;
    }
    if (fork() == 0) _exit(0);
    return wait(NULL);
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

static void use_libc(int seed) {
    char words[32][24];
    for (int i = 0; i < 32; i++) {
        char *copy = strdup("12345.678");
        snprintf(words[i], sizeof words[i], "%x %.2f", seed * 2654435761u + i * 40503, strtod(copy, NULL));
        free(copy);
    }
    qsort(words, 32, sizeof words[0], by_text);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int count = atoi(argv[2]);
    if (strcmp(argv[1], "longjmp") == 0) action = jump;
    double start = now();
    if (strcmp(argv[1], "rearm") == 0) rearm(count);
    else if (strcmp(argv[1], "fork") == 0) for (int i = 0; i < count; i++) fork_below(2000);
    else if (strcmp(argv[1], "libc") == 0) for (int i = 0; i < count; i++) use_libc(i);
    else for (int i = 0; i < count; i++) guarded();
    printf("%f\n", (now() - start) / count);
    return 0;
}
