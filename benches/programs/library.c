/* Times calls of the C library: `library [NAME]` prints the nanoseconds that each kind of work takes.
   It counts the thread's own processor time, and the best of several rounds. */
#define _GNU_SOURCE
#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SHORT = 12, LONG = 1000 };

static char text[LONG + 1], same_text[LONG + 1], buffer[2 * LONG];
/* Read through these, so that the compiler leaves every call as it is. */
static char *volatile long_text = text, *volatile long_copy = same_text, *volatile room = buffer;
static char *volatile short_text = text + LONG - SHORT, *volatile short_copy = same_text + LONG - SHORT;
static volatile size_t long_size = LONG, short_size = SHORT;
static volatile long whole;
static volatile double real;
static FILE *sink;

static void strlen_short(int i) { whole = strlen(short_text); }
static void strlen_long(int i) { whole = strlen(long_text); }
static void strcmp_short(int i) { whole = strcmp(short_text, short_copy); }
static void strcmp_long(int i) { whole = strcmp(long_text, long_copy); }
static void strchr_long(int i) { whole = (long)strchr(long_text, '!'); }
static void strcpy_short(int i) { strcpy(room, short_text); }
static void strstr_long(int i) { whole = (long)strstr(long_text, "abd"); }
static void memchr_long(int i) { whole = (long)memchr(long_text, '!', long_size); }
static void memcmp_short(int i) { whole = memcmp(short_text, short_copy, short_size); }
static void memcmp_long(int i) { whole = memcmp(long_text, long_copy, long_size); }
static void memcpy_short(int i) { memcpy(room, short_text, short_size); }
static void memcpy_long(int i) { memcpy(room, long_text, long_size); }
static void memset_long(int i) { memset(room, i, long_size); }

static void malloc_free(int i) {
    void *volatile block = malloc(16 + (i & 63));
    free(block);
}

static void malloc_mixed(int i) {
    static void *blocks[4096];
    unsigned hash = i * 2654435761u;
    free(blocks[hash >> 20]);
    blocks[hash >> 20] = malloc(8 << (hash >> 8 & 7));
}

static void put_character(int i) { putc('a', sink); }
static void write_line(int i) { fputs(short_text, sink); }
static void print_line(int i) { fprintf(sink, "%d %s\n", i, short_text); }
static void format_whole(int i) { snprintf(room, LONG, "%d", i); }
static void format_real(int i) { snprintf(room, LONG, "%.6f", i * 1.37); }
static void parse_whole(int i) { whole = strtol(i & 1 ? "1234567" : "-98", NULL, 10); }
static void parse_real(int i) { real = strtod(i & 1 ? "12345.678" : "-0.25e3", NULL); }

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void sort_100(int i) {
    int numbers[100];
    for (int place = 0; place < 100; place++) numbers[place] = (i + place) * 2654435761u >> 12;
    qsort(numbers, 100, sizeof *numbers, by_value);
    whole = numbers[0];
}

static void lock_mutex(int i) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void sine(int i) { real = sin(i & 1023); }
static void exponential(int i) { real = exp((i & 1023) * 0.01); }
static void logarithm(int i) { real = log(i + 1); }
static void power(int i) { real = pow(i + 1, 0.37); }
static void remainder_of(int i) { real = fmod(i, 7.3); }

static void read_clock(int i) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static jmp_buf target;
__attribute__((noinline)) static void leave(void) { longjmp(target, 1); }

static void jump(int i) {
    if (!setjmp(target)) leave();
}

#define WORK(function) {#function, function}
static const struct work {
    const char *name;
    void (*run)(int);
} works[] = {
    WORK(strlen_short), WORK(strlen_long), WORK(strcmp_short), WORK(strcmp_long), WORK(strchr_long),
    WORK(strcpy_short), WORK(strstr_long), WORK(memchr_long), WORK(memcmp_short), WORK(memcmp_long),
    WORK(memcpy_short), WORK(memcpy_long), WORK(memset_long), WORK(malloc_free), WORK(malloc_mixed),
    WORK(put_character), WORK(write_line), WORK(print_line), WORK(format_whole), WORK(format_real),
    WORK(parse_whole), WORK(parse_real), WORK(sort_100), WORK(lock_mutex), WORK(sine),
    WORK(exponential), WORK(logarithm), WORK(power), WORK(remainder_of), WORK(read_clock), WORK(jump),
};

static double time_of(const struct work *work, int count) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < count; i++) work->run(i);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv) {
    enum { ROUNDS = 7, ROUND_NANOSECONDS = 2000000 };
    for (int place = 0; place < LONG; place++) text[place] = same_text[place] = 'a' + place % 26;
    sink = fopen("/dev/null", "w");
    for (const struct work *work = works; work < works + sizeof works / sizeof *works; work++) {
        if (argc > 1 && strcmp(argv[1], work->name) != 0) continue;
        int count = argc > 2 ? atoi(argv[2]) : 64;
        double best;
        while ((best = time_of(work, count)) < ROUND_NANOSECONDS) count *= 2;
        for (int round = 1; round < ROUNDS; round++) best = fmin(best, time_of(work, count));
        printf("%s %.2f\n", work->name, best / count);
    }
}
