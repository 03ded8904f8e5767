/* Blocks keep their contents and alignment while threads pass them to each other, and a second free aborts. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 512, THREADS = 3, ROUNDS = 30000 };

struct block {
    size_t size;
    unsigned char bytes[];
};

static struct block *_Atomic slots[SLOTS];
static atomic_int faults;

static void check_and_free(struct block *block) {
    for (size_t place = 0; block && place < block->size; place++) faults += block->bytes[place] != (unsigned char)block->size;
    free(block);
}

static void *churn(void *seed) {
    unsigned state = (uintptr_t)seed;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = rand_r(&state) % (round % 8 ? 100 : 1200);
        struct block *block = round % 5 ? malloc(sizeof *block + size) : realloc(calloc(1, 20), sizeof *block + size);
        faults += (uintptr_t)block % 16 != 0;
        block->size = size;
        memset(block->bytes, size, size);
        check_and_free(atomic_exchange(&slots[rand_r(&state) % SLOTS], block));
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, churn, (void *)index);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    for (int index = 0; index < SLOTS; index++) check_and_free(slots[index]);
    printf("%d faults\n", faults);

    fflush(stdout);
    if (fork() == 0) {
        void *volatile block = malloc(2 * sizeof(long) + 500);
        close(STDERR_FILENO);
        free(block);
        free(block);
        _exit(0);
    }
    int status;
    wait(&status);
    printf("aborted %d\n", WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
