/* Clang lacks _Float128, so a configure script may define it as a macro. That would break glibc's typedef. */
#pragma push_macro("_Float128")
#undef _Float128
#include_next <bits/floatn.h>
#pragma pop_macro("_Float128")
