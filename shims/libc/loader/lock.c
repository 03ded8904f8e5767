/* Constructors run with this lock, and may call dlopen, take signals or fork. */
#include "loader.h"

#include "processes.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct thread *_Atomic owner;
static unsigned depth;

void lock_loader(void) {
    if (owner != current_thread()) {
        pthread_mutex_lock(&mutex);
        owner = current_thread();
    }
    depth++;
}

void unlock_loader(void) {
    if (--depth > 0) return;
    owner = NULL;
    pthread_mutex_unlock(&mutex);
}

void free_loader_in_child(void) {
    if (owner == main_thread) return;
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    owner = NULL;
    depth = 0;
}
