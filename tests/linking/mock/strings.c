/* The string functions that the loader uses, and as much of printf as it and the programs do. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *memcpy(void *to, const void *from, size_t size) { return __builtin_memmove(to, from, size); }
void *mempcpy(void *to, const void *from, size_t size) { return (char *)memcpy(to, from, size) + size; }
void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }

static int compare(const unsigned char *a, const unsigned char *b, size_t size, bool is_text) {
    for (; size > 0; size--, a++, b++) {
        if (*a != *b || (is_text && !*a)) return *a - *b;
    }
    return 0;
}

int memcmp(const void *a, const void *b, size_t size) { return compare(a, b, size, false); }
int bcmp(const void *a, const void *b, size_t size) { return memcmp(a, b, size); }
int strncmp(const char *a, const char *b, size_t size) { return compare((void *)a, (void *)b, size, true); }
int strcmp(const char *a, const char *b) { return strncmp(a, b, -1); }

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

void *memmem(const void *bytes, size_t size, const void *part, size_t length) {
    for (size_t start = 0; start + length <= size; start++) {
        if (memcmp((char *)bytes + start, part, length) == 0) return (char *)bytes + start;
    }
    return NULL;
}

void *memrchr(const void *bytes, int byte, size_t size) {
    while (size-- > 0) {
        if (((char *)bytes)[size] == (char)byte) return (char *)bytes + size;
    }
    return NULL;
}

char *strstr(const char *text, const char *part) { return memmem(text, strlen(text), part, strlen(part)); }
char *strchr(const char *text, int byte) { return memmem(text, strlen(text) + 1, &(char){byte}, 1); }
char *strrchr(const char *text, int byte) { return memrchr(text, byte, strlen(text) + 1); }

static size_t span(const char *text, const char *set, bool is_inside) {
    size_t length = 0;
    while (text[length] && (strchr(set, text[length]) != NULL) == is_inside) length++;
    return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, true); }
size_t strcspn(const char *text, const char *set) { return span(text, set, false); }

/* Writes backwards from `end`, and returns the start. */
static char *write_number(char *end, unsigned number, unsigned base, int digits) {
    for (; number > 0 || digits > 0; number /= base, digits--) *--end = "0123456789abcdef"[number % base];
    return end;
}

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    size_t length = 0;
    for (; *format; format++) {
        char room[16] = {*format}, *part = room, *end = room + sizeof room - 1;
        if (*format == '%') {
            int digits = *++format == '0' ? (format += 2)[-1] - '0' : 1;
            if (*format == 's') {
                part = va_arg(arguments, char *);
            } else if (*format == 'x') {
                part = write_number(end, va_arg(arguments, unsigned), 16, digits);
            } else if (*format == 'd') {
                int number = va_arg(arguments, int);
                part = write_number(end, number < 0 ? -number : number, 10, digits);
                if (number < 0) *--part = '-';
            } else {
                __builtin_trap();
            }
        }
        for (; *part; part++, length++) {
            if (length + 1 < size) buffer[length] = *part;
        }
    }
    buffer[length < size ? length : size - 1] = 0;
    return length;
}

int snprintf(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

int dprintf(int fd, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return write(fd, line, strlen(line));
}
