/* glibc lists here the functions that link but always fail, and configure scripts go by the list.
   Lind's sysroot has lost it. */
#include_next <gnu/stubs.h>

#define __stub_chflags
#define __stub_fchflags
#define __stub_gtty
#define __stub_revoke
#define __stub_setlogin
#define __stub_sigreturn
#define __stub_stty
