/* Between a static program's data and its heap the host maps 256 MiB of stacks, which only a grate
   uses. A fork copies every page that is accessible. */
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

extern char __heap_end[];
extern int pass_fptr_to_wt() __attribute__((weak));

enum { STACKS = 32, GUARD_SIZE = 4 << 10, STACK_SIZE = 8 << 20 };

int __mprotect(void *start, size_t size, int protection);

bool __lind_cc_is_grate(void) { return pass_fptr_to_wt; }

__attribute__((constructor(1))) static void protect_grate_stacks(void) {
    if (!__lind_cc_is_grate()) __mprotect(__heap_end, STACKS * (GUARD_SIZE + STACK_SIZE), PROT_NONE);
}
