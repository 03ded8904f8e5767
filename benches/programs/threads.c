/* Two threads allocate blocks of mixed sizes, and each frees some of the other's. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 2, SLOTS = 1024, ROUNDS = 6000000 };

static _Atomic(unsigned char *) passed_on[SLOTS];

static void *allocate(void *seed) {
    unsigned char *own[SLOTS] = {0};
    uint32_t random = (uintptr_t)seed, sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        random = random * 1664525 + 1013904223;
        unsigned slot = (random >> 8) % SLOTS;
        unsigned char *old = own[slot];
        if (old) sum += *old;
        free(round % 64 == 0 ? atomic_exchange(&passed_on[slot], old) : old);
        own[slot] = malloc(1 + (random >> 20) % (round % 16 == 0 ? 4000 : 200));
        *own[slot] = round;
    }
    return (void *)(uintptr_t)sum;
}

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, allocate, (void *)index);
    for (int index = 0; index < THREADS; index++) {
        void *sum;
        pthread_join(threads[index], &sum);
        printf("%u\n", (unsigned)(uintptr_t)sum);
    }
}
