/* The ways to take a mutex that libc.a leaves half defined. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

int main(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec long_ago = {1, 0};
    printf("free: %d\n", pthread_mutex_trylock(&mutex) == 0);
    printf("busy: %d\n", pthread_mutex_trylock(&mutex) == EBUSY);
    pthread_mutex_unlock(&mutex);
    printf("timed: %d\n", pthread_mutex_timedlock(&mutex, &long_ago) == 0);
    return 0;
}
