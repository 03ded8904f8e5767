/* A fork whose frames do not fit below the stack pointer leaves the stack as it was. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long long kept;

__attribute__((noinline)) static int status_of_child(void) {
    int status;
    if (fork() == 0) _exit(7);
    wait(&status);
    return WEXITSTATUS(status);
}

__attribute__((noinline)) static int descend(int depth, long long live) {
    if (depth == 0) return status_of_child();
    int result = descend(depth - 1, live * 3 % 1000003);
    kept = live;
    return result + 1;
}

int main(int count, char **arguments) {
    size_t size = (8192 - 256) * 1024 * count;
#if defined __OPTIMIZE__ && defined __wasm__
    /* `descend` then keeps nothing on this stack. */
    size += 222 * 1024;
#endif
    volatile char filling[size];
    memset((char *)filling, 1, size);
    int result = descend(3000, count);
    size_t changed = 0;
    for (size_t index = 0; index < size; index++) changed += filling[index] != 1;
    printf("%d %zu\n", result, changed);
}
