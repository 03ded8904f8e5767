/* libatomic: what the compiler calls for an object that no instruction can handle whole. */
#include "wait.h"

static library_lock locks[64];

/* Eight bytes at most, and aligned: other code uses instructions on such an object, so we must too. */
static bool fits_instruction(size_t size, const volatile void *object) {
    return size <= 8 && (size & (size - 1)) == 0 && (uintptr_t)object % MAXIMUM(size, 1) == 0;
}

static library_lock *lock_of(const void *object) { return &locks[(uintptr_t)object / 64 % COUNT_OF(locks)]; }

#define SWAP_AS(type) __atomic_compare_exchange_n((type *)object, (type *)expected, *(type *)wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

static bool swap_by_instruction(size_t size, void *object, uint64_t *expected, uint64_t *wanted) {
    return size == 1 ? SWAP_AS(uint8_t) : size == 2 ? SWAP_AS(uint16_t) : size == 4 ? SWAP_AS(uint32_t) : SWAP_AS(uint64_t);
}

/* Stores `wanted` if the object equals `expected`, and otherwise gives its value there. */
static bool swap(size_t size, void *object, void *expected, const void *wanted) {
    if (size > 0 && fits_instruction(size, object)) {
        uint64_t old, new;
        bool is_swapped = swap_by_instruction(size, object, memcpy(&old, expected, size), memcpy(&new, wanted, size));
        memcpy(expected, &old, size);
        return is_swapped;
    }
    acquire(lock_of(object));
    bool is_equal = memcmp(object, expected, size) == 0;
    memmove(is_equal ? object : expected, is_equal ? wanted : object, size);
    release(lock_of(object));
    return is_equal;
}

/* The compiler keeps these names for its built-in functions. */
bool is_lock_free(size_t size, const volatile void *object) __asm__("__atomic_is_lock_free");
bool compare_exchange(size_t size, void *object, void *expected, void *wanted, int, int) __asm__("__atomic_compare_exchange");
void load(size_t size, void *object, void *result, int) __asm__("__atomic_load");
void exchange(size_t size, void *object, void *wanted, void *result, int) __asm__("__atomic_exchange");
void store(size_t size, void *object, void *wanted, int) __asm__("__atomic_store");

bool is_lock_free(size_t size, const volatile void *object) { return fits_instruction(size, object); }

bool compare_exchange(size_t size, void *object, void *expected, void *wanted, int success_order, int failure_order) {
    return swap(size, object, expected, wanted);
}

void load(size_t size, void *object, void *result, int order) {
    if (size > 0 && fits_instruction(size, object)) return (void)swap(size, object, result, result);
    acquire(lock_of(object));
    memcpy(result, object, size);
    release(lock_of(object));
}

void exchange(size_t size, void *object, void *wanted, void *result, int order) {
    char seen[size + 1];
    load(size, object, seen, order);
    while (!swap(size, object, seen, wanted)) {}
    if (result) memcpy(result, seen, size);
}

void store(size_t size, void *object, void *wanted, int order) { exchange(size, object, wanted, NULL, order); }

typedef unsigned __int128 wide;

#define DEFINE_WIDE(result, name, ...) result name##_wide(__VA_ARGS__) __asm__("__atomic_" #name "_16"); result name##_wide(__VA_ARGS__)

DEFINE_WIDE(wide, load, wide *object, int order) {
    wide value;
    load(sizeof value, object, &value, order);
    return value;
}

DEFINE_WIDE(void, store, wide *object, wide value, int order) { store(sizeof value, object, &value, order); }

DEFINE_WIDE(bool, compare_exchange, wide *object, wide *expected, wide value, int success_order, int failure_order) {
    return swap(sizeof value, object, expected, &value);
}

/* Returns the old value, and stores `new_value`, an expression in `old` and `operand`. */
#define DEFINE_UPDATE(name, new_value)                                    \
    DEFINE_WIDE(wide, name, wide *object, wide operand, int order) {      \
        wide old = load_wide(object, order);                              \
        while (!swap(sizeof old, object, &old, &(wide){new_value})) {}    \
        return old;                                                       \
    }

DEFINE_UPDATE(exchange, operand)
DEFINE_UPDATE(fetch_add, old + operand)
DEFINE_UPDATE(fetch_sub, old - operand)
DEFINE_UPDATE(fetch_and, old & operand)
DEFINE_UPDATE(fetch_or, old | operand)
DEFINE_UPDATE(fetch_xor, old ^ operand)
DEFINE_UPDATE(fetch_nand, ~(old & operand))
