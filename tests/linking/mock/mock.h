/* What the mock host has beyond Lind's contract, in place of system calls. */
#include <stddef.h>

#include "base.h"

#define MOCK(name) __attribute__((import_module("mock"), import_name(#name))) host_##name

void MOCK(print)(int fd, const void *bytes, size_t size);
_Noreturn void MOCK(exit)(int status);
/* Returns the file's number, or -1. */
int MOCK(find_file)(const char *path, int creates);
/* Returns whether there is such a file. */
int MOCK(name_file)(int file, char *name);
/* Returns its whole size. */
size_t MOCK(read_file)(int file, void *bytes, size_t size);
void MOCK(write_file)(int file, const void *bytes, size_t size, size_t offset);
/* These make the call in new instances, and wait for it. The first returns the status. */
int MOCK(fork)(void (*function)(void *), void *argument);
void MOCK(thread)(void (*function)(void *), void *argument);

void *__libc_malloc(size_t size) ORIGINAL(malloc);
void __libc_free(void *block) ORIGINAL(free);
