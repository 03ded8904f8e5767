/* The one place that calls the runtime. Lind's own wrappers go through make_threei_call. */
#include "host.h"

#include "../../runtime/runtime.h"

/* Each argument is followed by the process that it belongs to. */
#define SYSCALL_PARAMETERS                                                                                        \
    unsigned number, uint64_t name, uint64_t caller, uint64_t target, uint64_t, uint64_t, uint64_t, uint64_t,     \
        uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t

HOST_FUNCTION("make-syscall") host_result lind_make_syscall(SYSCALL_PARAMETERS);

/* src/passes/unwind_room.rs defines it. */
FROM_PASSES("make-syscall-with-room") host_result make_syscall_with_room(void *start, void *end, SYSCALL_PARAMETERS);

__attribute__((noinline)) host_result call_host(enum host_call number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                                uint64_t e, uint64_t f) {
    uint64_t self = __lind_cageid;
    return lind_make_syscall(number, 0, self, self, a, self, b, self, c, self, d, self, e, self, f, self);
}

int call_host_with_room(char *room, size_t size, enum host_call number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                        uint64_t e, uint64_t f) {
    uint64_t self = __lind_cageid;
    return make_syscall_with_room(room, room + size, number, 0, self, self, a, self, b, self, c, self, d, self, e, self,
                                  f, self);
}
