/* Every kind of lock keeps other threads and processes out. */
#include "check.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { THREADS = 4, ROUNDS = 20000 };

static struct shared {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_spinlock_t spin;
    sem_t semaphore;
    volatile int count;
} *shared;

static void *count_under(void *kind) {
    for (int round = 0; round < ROUNDS; round++) {
        char letter = *(char *)kind;
        CHECK((letter == 'm' ? pthread_mutex_lock(&shared->mutex) : letter == 'r' ? pthread_rwlock_wrlock(&shared->rwlock)
               : letter == 's' ? pthread_spin_lock(&shared->spin) : sem_wait(&shared->semaphore)) == 0);
        shared->count++;
        CHECK((letter == 'm' ? pthread_mutex_unlock(&shared->mutex) : letter == 'r' ? pthread_rwlock_unlock(&shared->rwlock)
               : letter == 's' ? pthread_spin_unlock(&shared->spin) : sem_post(&shared->semaphore)) == 0);
    }
    return NULL;
}

/* Counts in a child and in threads at once. */
static void check_excludes(char *kind) {
    shared->count = 0;
    pid_t child = fork();
    if (child == 0) _exit(count_under(kind) != NULL);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) threads[index] = start_thread(count_under, kind);
    for (int index = 0; index < THREADS; index++) result_of(threads[index]);
    CHECK(status_of(child) == 0 && shared->count == (THREADS + 1) * ROUNDS);
}

static void make_mutex(int type, int robustness, int protocol) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_mutex_init(&shared->mutex, &attributes) == 0);
}

static void mutexes(void) {
    const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ADAPTIVE_NP};
    for (int index = 0; index < 4; index++) {
        make_mutex(types[index], index == 2 ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED, index == 1 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
        check_excludes("mutex");
    }
}

static void other_locks(void) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&shared->rwlock, &attributes);
    pthread_spin_init(&shared->spin, PTHREAD_PROCESS_SHARED);
    sem_init(&shared->semaphore, 1, 1);
    check_excludes("rwlock");
    check_excludes("spin");
    check_excludes("counting semaphore");
}

static void *meet_held_mutex(void *unused) {
    struct timespec past = {1, 0};
    CHECK(pthread_mutex_trylock(&shared->mutex) == EBUSY && pthread_mutex_unlock(&shared->mutex) == EPERM);
    CHECK(pthread_mutex_timedlock(&shared->mutex, &past) == ETIMEDOUT);
    return NULL;
}

static void owners_are_checked(void) {
    make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    CHECK(pthread_mutex_lock(&shared->mutex) == 0 && pthread_mutex_lock(&shared->mutex) == EDEADLK);
    in_thread(meet_held_mutex, NULL);
    make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    CHECK(pthread_mutex_lock(&shared->mutex) == 0 && pthread_mutex_lock(&shared->mutex) == 0 && pthread_mutex_unlock(&shared->mutex) == 0);
    in_thread(meet_held_mutex, NULL);
    CHECK(pthread_rwlock_wrlock(&shared->rwlock) == 0 && pthread_rwlock_rdlock(&shared->rwlock) == EDEADLK);
}

static void *lock_and_end(void *unused) { return (void *)(intptr_t)pthread_mutex_lock(&shared->mutex); }
static void lock_and_exit(void) { lock_and_end(NULL); }

static void robust_mutex_reports_a_dead_owner(void) {
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    in_thread(lock_and_end, NULL);
    CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD && pthread_mutex_consistent(&shared->mutex) == 0);
    CHECK(pthread_mutex_unlock(&shared->mutex) == 0);
    in_child(lock_and_exit);
    CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD && pthread_mutex_unlock(&shared->mutex) == 0);
    CHECK(pthread_mutex_lock(&shared->mutex) == ENOTRECOVERABLE);
}

static char name[32];

static void post_by_name(void) { CHECK(sem_post(sem_open(name, 0)) == 0); }

static void named_semaphore_and_memory(void) {
    unsigned random;
    CHECK(getentropy(&random, sizeof random) == 0);
    sprintf(name, "/lind-cc-test-%x", random);
    sem_t *semaphore = sem_open(name, O_CREAT | O_EXCL, 0600, 0);
    CHECK(semaphore != SEM_FAILED);
    FAILS_WITH(EAGAIN, sem_trywait(semaphore));
    pid_t child = start_child(post_by_name);
    CHECK(sem_wait(semaphore) == 0 && status_of(child) == 0 && sem_unlink(name) == 0);

    int first = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600), second = shm_open(name, O_RDONLY, 0);
    CHECK(write(first, "text", 5) == 5 && shm_unlink(name) == 0);
    CHECK(strcmp(mmap(NULL, 5, PROT_READ, MAP_SHARED, second, 0), "text") == 0);
}

static int word;

static void *wake_word(void *unused) {
    __atomic_store_n(&word, 1, __ATOMIC_SEQ_CST);
    return (void *)syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

static void raw_futex(void) {
    FAILS_WITH(ETIMEDOUT, syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 1000000}));
    FAILS_WITH(EAGAIN, syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 5, NULL));
    pthread_t waker = start_thread(wake_word, NULL);
    while (__atomic_load_n(&word, __ATOMIC_SEQ_CST) == 0) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
    result_of(waker);
    CHECK(syscall(SYS_gettid) == getpid());
    FAILS_WITH(ENOSYS, syscall(99999));
}

static pthread_barrier_t gate;
static _Atomic int handled, leaders;

static void note_signal(int number) { handled = number; }

static void *pass_gate(void *unused) {
    for (int round = 0; round < 500; round++) leaders += pthread_barrier_wait(&gate) == PTHREAD_BARRIER_SERIAL_THREAD;
    return NULL;
}

static void handlers_run_at_a_barrier(void) {
    signal(SIGUSR1, note_signal);
    pthread_barrier_init(&gate, NULL, 3);
    pthread_t first = start_thread(pass_gate, NULL), second = start_thread(pass_gate, NULL);
    sleep_ms(20);
    pthread_kill(first, SIGUSR1);
    while (!handled) sleep_ms(1);
    pass_gate(NULL);
    CHECK(pthread_barrier_destroy(&gate) == 0);
    result_of(first);
    result_of(second);
    CHECK(leaders == 500);
}

static void *count_once(void) {
    leaders++;
    return NULL;
}

static void once_takes_a_routine_with_a_result(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    leaders = 0;
    for (int round = 0; round < 2; round++) pthread_once(&once, (void (*)(void))count_once);
    CHECK(leaders == 1);
}

int main(void) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    RUN(mutexes);
    RUN(other_locks);
    RUN(owners_are_checked);
    RUN(robust_mutex_reports_a_dead_owner);
    RUN(named_semaphore_and_memory);
    RUN(raw_futex);
    RUN(handlers_run_at_a_barrier);
    RUN(once_takes_a_routine_with_a_result);
}
