#include "vectors.h"

char *stpcpy(char *target, const char *text) {
    size_t length = find_end(text) - text;
    __builtin_memcpy(target, text, length + 1);
    return target + length;
}

char *strcpy(char *target, const char *text) {
    __builtin_memcpy(target, text, find_end(text) - text + 1);
    return target;
}
