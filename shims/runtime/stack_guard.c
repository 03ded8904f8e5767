/* What -fstack-protector needs. Lind's libc expects the canary in an x86 segment register. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"

WASI_CALL("random_get") int host_random(void *bytes, size_t size);

uintptr_t __stack_chk_guard;

/* Before every other constructor, since the canary must not change under a running function. */
__attribute__((constructor(1))) static void choose_canary(void) {
    if (host_random(&__stack_chk_guard, sizeof __stack_chk_guard) != 0) abort();
    /* A zero byte keeps string functions from reading or reproducing it. */
    __stack_chk_guard &= ~(uintptr_t)0xff;
}

__attribute__((weak)) _Noreturn void __stack_chk_fail(void) {
    static const char message[] = "*** stack smashing detected ***: terminated\n";
    write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}
