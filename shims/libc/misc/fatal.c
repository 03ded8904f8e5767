/* How glibc reports a corrupt heap or an overflown buffer. Its own version writes nothing. */
#include "descriptors.h"

#include <stdarg.h>
#include <stdlib.h>

static void say(const char *text, size_t size) { host(HOST_WRITE, STDERR_FILENO, host_address(text), size); }

/* The format has no conversion but %s. */
_Noreturn void __libc_message_impl(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    for (const char *mark; (mark = strstr(format, "%s")); format = mark + 2) {
        say(format, mark - format);
        const char *text = va_arg(rest, const char *);
        say(text, strlen(text));
    }
    va_end(rest);
    say(format, strlen(format));
    abort();
}

_Noreturn void __libc_fatal(const char *message) { __libc_message_impl("%s", message); }
