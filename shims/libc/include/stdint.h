/* Gives intptr_t and uintptr_t the compiler's types. */
#ifndef _LIND_CC_STDINT_H
#define _LIND_CC_STDINT_H

#ifndef __intptr_t_defined
#define __intptr_t_defined
typedef __INTPTR_TYPE__ intptr_t;
#endif

#define uintptr_t __glibc_uintptr_t
#include_next <stdint.h>
#undef uintptr_t
typedef __UINTPTR_TYPE__ uintptr_t;

#undef INTPTR_MIN
#undef INTPTR_MAX
#undef UINTPTR_MAX
#define INTPTR_MIN (-__INTPTR_MAX__ - 1)
#define INTPTR_MAX __INTPTR_MAX__
#define UINTPTR_MAX __UINTPTR_MAX__

#endif
