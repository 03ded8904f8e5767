/* WebAssembly has no exception flags, so errors show in errno alone. */
#include_next <math.h>

#if defined math_errhandling && !defined __NO_MATH_ERRNO__
#undef math_errhandling
#define math_errhandling MATH_ERRNO
#endif
