/* Makes the padding in Lind's struct msghdr nameless, so that it takes no place in an initialiser. */
#define __pad_name : 32
#define __pad_namelen : 32
#define __pad_iov : 32
#define __pad_iovlen : 32
#define __pad_control : 32
#define __pad_controllen : 32
#define __pad_flags : 32
#include_next <bits/socket.h>
#undef __pad_name
#undef __pad_namelen
#undef __pad_iov
#undef __pad_iovlen
#undef __pad_control
#undef __pad_controllen
#undef __pad_flags
