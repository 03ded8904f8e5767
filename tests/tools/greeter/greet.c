#include <stdio.h>

#ifdef HAVE_STRLEN
#define STRLEN "strlen"
#else
#define STRLEN "no strlen"
#endif
#ifdef HAVE_MADE_UP
#define MADE_UP "made_up"
#else
#define MADE_UP "no made_up"
#endif

/* Shows what the build system found out. */
void greet(const char *name) { printf("hello, %s (%d-byte long, %s, %s)\n", name, SIZEOF_LONG, STRLEN, MADE_UP); }
