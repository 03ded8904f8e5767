#include "signals.h"

/* Zero is free, so that a lock in cleared memory works too. */
static bool try_spin(pthread_spinlock_t *lock) { return __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE) == 0; }

int pthread_spin_init(pthread_spinlock_t *lock, int sharing) {
    *lock = 0;
    return 0;
}

int pthread_spin_lock(pthread_spinlock_t *lock) {
    enum { SPINS_BEFORE_YIELD = 100 };
    for (int spins = 0; *lock != 0 || !try_spin(lock); spins++) {
        if (spins < SPINS_BEFORE_YIELD) continue;
        host(HOST_SCHED_YIELD);
        handle_signals();
        spins = 0;
    }
    return 0;
}

int pthread_spin_trylock(pthread_spinlock_t *lock) { return try_spin(lock) ? 0 : EBUSY; }

int pthread_spin_unlock(pthread_spinlock_t *lock) {
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
    return 0;
}
