/* The type of ssize_t and intptr_t, which must be the compiler's signed size_t. */
#undef __SWORD_TYPE
#define __SWORD_TYPE long int

#include_next <bits/typesizes.h>
