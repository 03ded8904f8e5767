/* The conversions for our intptr_t and uintptr_t, which are long. */
#ifndef _LIND_CC_INTTYPES_H
#define _LIND_CC_INTTYPES_H

#include_next <inttypes.h>

#undef PRIdPTR
#undef PRIiPTR
#undef PRIoPTR
#undef PRIuPTR
#undef PRIxPTR
#undef PRIXPTR
#undef SCNdPTR
#undef SCNiPTR
#undef SCNoPTR
#undef SCNuPTR
#undef SCNxPTR
#define PRIdPTR "ld"
#define PRIiPTR "li"
#define PRIoPTR "lo"
#define PRIuPTR "lu"
#define PRIxPTR "lx"
#define PRIXPTR "lX"
#define SCNdPTR "ld"
#define SCNiPTR "li"
#define SCNoPTR "lo"
#define SCNuPTR "lu"
#define SCNxPTR "lx"

#ifdef PRIbPTR
#undef PRIbPTR
#undef PRIBPTR
#undef SCNbPTR
#define PRIbPTR "lb"
#define PRIBPTR "lB"
#define SCNbPTR "lb"
#endif

#endif
