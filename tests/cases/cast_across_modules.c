/* Calls of the wrong type between a program, its library and libc, by name and through pointers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int library_adds(int a, int b), library_sums(int count, ...);
void library_visits(void (*visit)(int, int, int));
int library_calls_by_name(void);

static void takes_one(int first) { printf("visited %d\n", first); }
static int compare_with_surplus(const int *a, const int *b, void *unused) { return *a - *b; }

static int forks(void) {
    fflush(stdout);
    if (fork() > 0) wait(NULL);
    return puts("after fork");
}

/* The library declares it with a further parameter, and a result. */
void of_program(int value) { printf("by name %d\n", value); }

int main(void) {
    int (*volatile with_three)(int, int, int) = (int (*)(int, int, int))library_adds;
    int (*volatile not_variadic)(int, int, int, int) = (int (*)(int, int, int, int))library_sums;
    long long (*volatile longer)(const char *, int) = (long long (*)(const char *, int))strlen;
    printf("%d %d %d\n", with_three(1, 2, 3), not_variadic(3, 10, 20, 30), (int)longer("four", 0));

    library_visits((void (*)(int, int, int))takes_one);
    library_calls_by_name();

    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, (int (*)(const void *, const void *))compare_with_surplus);
    printf("%d %d %d\n", numbers[0], numbers[1], numbers[2]);
    library_visits((void (*)(int, int, int))forks);
}
