/* A function that overrides a library's own, or libc's, can fork and jump, though the original never does. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;

int leaf(int x) {
    fflush(stdout);
    if (fork() == 0) return x + 100;
    wait(NULL);
    return x + 200;
}

char *getenv(const char *name) { longjmp(escape, name[0]); }

int twice_leaf(int x);
int look_at_environment(void);

int main(void) {
    int result = twice_leaf(1);
    printf("%d\n", result);
    if (result < 400) return 0;
    int jumped = setjmp(escape);
    if (!jumped) look_at_environment();
    printf("%c\n", jumped);
}
