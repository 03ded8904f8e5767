/* What every source of the C library starts from.

   A function with default visibility replaces the one of that name in Lind's libc, under each of
   its aliases. One that is declared between BEGIN_PRIVATE and END_PRIVATE is ours alone. Private
   functions return a negative error number, and leave errno as it is. */
#pragma once
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#define BEGIN_PRIVATE _Pragma("GCC visibility push(hidden)")
#define END_PRIVATE _Pragma("GCC visibility pop")

/* Ends the declaration of a function that is Lind's own version of one that we replace. */
#define ORIGINAL(name) __asm__("__lind_cc_original_" #name)

/* Gives `target` the further symbol `name`, whatever the headers declare under that name. */
#define ALSO_NAMED(target, name) extern __typeof(target) also_##name __asm__(#name) __attribute__((alias(#target)))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))

enum { PAGE = 4096 };

static inline uint64_t round_to_pages(uint64_t size) { return (size + PAGE - 1) & -(uint64_t)PAGE; }

/* The address of a symbol of the linker's, which the compiler would take for not being zero. */
static inline uintptr_t address_of(const void *symbol) {
    __asm__("" : "+r"(symbol));
    return (uintptr_t)symbol;
}

/* Turns the outcome of a private function into that of a public one. */
static inline int64_t with_errno(int64_t outcome) {
    if (outcome >= 0) return outcome;
    errno = -outcome;
    return -1;
}
