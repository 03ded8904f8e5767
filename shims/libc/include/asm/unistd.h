/* Programs take SYS_futex for granted, which the generic numbering leaves out for 32 bits. */
#define __ARCH_WANT_TIME32_SYSCALLS
#include_next <asm/unistd.h>
