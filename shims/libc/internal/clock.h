/* Times, as one number. */
#pragma once
#include "base.h"

#include <time.h>

typedef int64_t nanoseconds;

#define MICROSECOND ((nanoseconds)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

static inline nanoseconds add_times(nanoseconds a, nanoseconds b) { return a > NEVER - b ? NEVER : a + b; }

static inline nanoseconds join_time(int64_t seconds, long fraction) {
    if (fraction < 0 || fraction >= SECOND) return -EINVAL;
    if (seconds < 0) return 0;
    return seconds >= NEVER / SECOND ? NEVER : seconds * SECOND + fraction;
}

BEGIN_PRIVATE
/* -EINVAL for a clock that does not exist. */
nanoseconds read_clock(clockid_t clock);
nanoseconds clock_resolution(clockid_t clock);
/* On the monotonic clock. */
nanoseconds deadline_after(nanoseconds duration);

void start_clocks(bool is_new_process);
void note_second_thread(void);
END_PRIVATE
