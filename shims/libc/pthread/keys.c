/* Thread-specific data. */
#include "thread.h"

#include <stdlib.h>

#include "program.h"

static struct {
    /* Odd while the key exists. A value counts only if it was set in the same generation. */
    _Atomic unsigned generation;
    void (*destructor)(void *);
} keys[PTHREAD_KEYS_MAX];

struct slot {
    unsigned generation;
    void *value;
};

/* The first keys need no malloc, which may itself be their user. */
enum { FIRST_SLOTS = 32 };
static _Thread_local struct slot first_slots[FIRST_SLOTS], *further_slots;

static struct slot *slot_of(pthread_key_t key) {
    if (key < FIRST_SLOTS) return &first_slots[key];
    return further_slots && key < PTHREAD_KEYS_MAX ? &further_slots[key - FIRST_SLOTS] : NULL;
}

static void *value_of(pthread_key_t key) {
    struct slot *slot = slot_of(key);
    return slot && slot->generation == keys[key].generation ? slot->value : NULL;
}

static bool exists(pthread_key_t key) { return key < PTHREAD_KEYS_MAX && keys[key].generation % 2 == 1; }

int pthread_key_create(pthread_key_t *created, void (*destructor)(void *)) {
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        unsigned generation = keys[key].generation & ~1u;
        if (!atomic_compare_exchange_strong(&keys[key].generation, &generation, generation + 1)) continue;
        keys[key].destructor = destructor;
        *created = key;
        return 0;
    }
    return EAGAIN;
}

int pthread_key_delete(pthread_key_t key) {
    if (!exists(key)) return EINVAL;
    keys[key].generation++;
    return 0;
}

void *pthread_getspecific(pthread_key_t key) { return value_of(key); }

int pthread_setspecific(pthread_key_t key, const void *value) {
    if (!exists(key)) return EINVAL;
    if (!slot_of(key) && !(further_slots = calloc(PTHREAD_KEYS_MAX - FIRST_SLOTS, sizeof *further_slots))) return ENOMEM;
    *slot_of(key) = (struct slot){keys[key].generation, (void *)value};
    return 0;
}

void run_key_destructors(void) {
    bool has_run_any = true;
    for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS && has_run_any; round++) {
        has_run_any = false;
        for (pthread_key_t key = 0; slot_of(key); key++) {
            void *value = value_of(key);
            if (!value || !keys[key].destructor) continue;
            slot_of(key)->value = NULL;
            call_cleanup(keys[key].destructor, value);
            has_run_any = true;
        }
    }
    free(further_slots);
    further_slots = NULL;
}
