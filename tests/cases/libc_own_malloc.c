/* The C library allocates with the program's own malloc, and reads its argp_program_version. */
#include <argp.h>
#include <stdio.h>
#include <string.h>

static char heap[1 << 20] __attribute__((aligned(16))), *top = heap;
static int frees;

void *malloc(size_t size) {
    void *block = top;
    top += (size + 15) & -16;
    return block;
}

void *calloc(size_t count, size_t size) {
    void *(*volatile allocate)(size_t) = malloc;
    return allocate(count * size);
}

void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { frees += block != NULL; }

static int is_ours(const void *block) { return (const char *)block >= heap && (const char *)block < top; }

const char *argp_program_version = "version 7";

int main(int count, char **arguments) {
    char *volatile copy = strdup(arguments[0]);
    FILE *file = fopen("/dev/null", "r");
    printf("%d %d", is_ours(copy), is_ours(file));
    int before = frees;
    fclose(file);
    printf(" %d\n", frees > before);
    argp_parse(NULL, 2, (char *[]){"program", "--version", NULL}, 0, NULL, NULL);
}
