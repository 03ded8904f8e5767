/* Makes Lind's padding nameless, so that it takes no place in `{base, length}`. */
#define __padding1 : 32
#define __padding2 : 32
#include_next <bits/types/struct_iovec.h>
#undef __padding1
#undef __padding2
