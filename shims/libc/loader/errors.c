#include "loader.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[512];
static _Thread_local bool has_message;

bool fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    has_message = true;
    return false;
}

char *dlerror(void) {
    char *result = has_message ? message : NULL;
    has_message = false;
    return result;
}
