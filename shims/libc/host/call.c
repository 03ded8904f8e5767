/* The one place that calls the runtime. Lind's own wrappers go through make_threei_call. */
#include "host.h"

/* Each argument is followed by the process that it belongs to. */
HOST_FUNCTION("make-syscall") int
lind_make_syscall(unsigned number, uint64_t name, uint64_t caller, uint64_t target, uint64_t, uint64_t, uint64_t,
                  uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

__attribute__((noinline)) int call_host(enum host_call number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                        uint64_t e, uint64_t f) {
    uint64_t self = __lind_cageid;
    return lind_make_syscall(number, 0, self, self, a, self, b, self, c, self, d, self, e, self, f, self);
}
