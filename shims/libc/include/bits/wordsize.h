/* Lind's headers are i386's, where the size types are int. For WebAssembly they are long. */
#include_next <bits/wordsize.h>

#undef __WORDSIZE32_SIZE_ULONG
#undef __WORDSIZE32_PTRDIFF_LONG
#define __WORDSIZE32_SIZE_ULONG 1
#define __WORDSIZE32_PTRDIFF_LONG 1
