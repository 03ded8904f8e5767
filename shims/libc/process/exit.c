#include "processes.h"

#include <unistd.h>

#include "memory.h"
#include "record_locks.h"
#include "runner.h"
#include "timers.h"

void prepare_to_end(void) {
    await_starting_threads();
    own_entry()->own_time = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    stop_host_timer();
    stop_listening_to_runner();
    signal_orphans_of(own_pid());
    /* Other threads run on until the host has stopped them. */
    if (!has_had_threads) detach_segments();
}

_Noreturn void end_process(int status) {
    /* The host unwinds into the memory below the stack pointer, and nothing is live any more. */
    set_stack_pointer((void *)-16);
    host(HOST_EXIT_GROUP, status & 0xff);
    __builtin_trap();
}

_Noreturn void _exit(int status) {
    defer_signals();
    close_locked_files();
    prepare_to_end();
    end_process(status);
}

#define CALL_PARAMETERS                                                                                               \
    unsigned number, uint64_t name, uint64_t caller, uint64_t target, uint64_t a, uint64_t a_owner, uint64_t b,       \
        uint64_t b_owner, uint64_t c, uint64_t c_owner, uint64_t d, uint64_t d_owner, uint64_t e, uint64_t e_owner,   \
        uint64_t f, uint64_t f_owner, int sets_errno

host_result glibc_make_call(CALL_PARAMETERS) ORIGINAL(make_threei_call);

/* glibc's exit has its own _exit inlined, which shows only as this call. */
host_result make_threei_call(CALL_PARAMETERS) {
    if (number == HOST_EXIT_GROUP && caller == __lind_cageid && target == __lind_cageid) _exit(a);
    return glibc_make_call(number, name, caller, target, a, a_owner, b, b_owner, c, c_owner, d, d_owner, e, e_owner, f,
                           f_owner, sets_errno);
}
