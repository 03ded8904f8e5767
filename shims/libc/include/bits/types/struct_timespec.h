/* Lind pads this with named members, which take the place of tv_nsec in `{seconds, nanoseconds}`.
   Ours has the same layout. */
#ifndef _STRUCT_TIMESPEC
#define _STRUCT_TIMESPEC 1

#include <bits/endian.h>
#include <bits/types.h>
#include <bits/types/time_t.h>

struct timespec {
    time_t tv_sec;
#ifndef __USE_TIME_BITS64
    int : 32;
#endif
    long int tv_nsec;
    int : 32;
};

#endif
