/* Runs each generated function, and prints a hash of what it did. It compiles as C and as C++. */
#include "runtime.h"

#include <stdarg.h>
#include <stdio.h>

enum { RUNS_OF_EACH = 8, FUEL = 24 };

static unsigned trace, random_state, fuel, steps_between_throws;

static unsigned next_random(void) {
    random_state = random_state * 1664525 + 1013904223;
    return random_state >> 12;
}

#ifdef __wasi__
static void start_signals(void) {}
static void maybe_interrupt(void) {}
static void end_child(void) {}
#else
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_child, forks_left = 4;

/* Overwrites whatever the interrupted code has left below the stack pointer. */
static void on_signal(int number) {
    volatile unsigned char frame[512];
    for (unsigned i = 0; i < sizeof frame; i++) frame[i] = (unsigned char)number;
}

static void start_signals(void) {
    static struct sigaction action;
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    struct itimerval often = {{0, 1000}, {0, 1000}};
    setitimer(ITIMER_REAL, &often, NULL);
}

/* A child finishes the current run, and reports its trace as its status. */
static void maybe_interrupt(void) {
    unsigned choice = next_random();
    if (choice % 32 == 0) kill(getpid(), SIGUSR1);
    if (is_child || !forks_left || choice % (4 * function_count + 1) != 1) return;
    forks_left--;
    pid_t child = fork();
    if (child < 0) _exit(2);
    is_child = child == 0;
    if (is_child) return;
    int status;
    while (waitpid(child, &status, 0) != child) {}
    note(WIFEXITED(status) ? WEXITSTATUS(status) : 256);
}

static void end_child(void) {
    if (is_child) _exit(trace % 127);
}
#endif

__attribute__((noinline)) void note(unsigned value) { trace = (trace ^ value) * 16777619 + (trace >> 15); }

__attribute__((noinline)) unsigned step(unsigned value) {
    note(value);
    maybe_interrupt();
#ifdef __cplusplus
    if (next_random() % steps_between_throws == 0) {
        switch (next_random() % 4) {
        case 0: throw Base(value);
        case 1: throw Derived(value);
        case 2: throw Other{value};
        default: throw value;
        }
    }
#endif
    return value + next_random();
}

int has_fuel(void) { return fuel && fuel--; }

__attribute__((noinline)) static void jump_if(unsigned condition, jmp_buf target) {
    if (condition) longjmp(target, 1);
}

void maybe_jump(jmp_buf target, unsigned value) {
#ifdef __cplusplus
    Guard<unsigned> guard{value, 1};
#endif
    jump_if(next_random() % 2, target);
    step(value);
}

void fill(unsigned char *bytes, unsigned count, unsigned value) {
    for (unsigned i = 0; i < count; i++) bytes[i] = (unsigned char)(value + i);
}

unsigned digest(const unsigned char *bytes, unsigned count) {
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++) sum += bytes[i] * (i + 1);
    return sum;
}

void watch(Lowest *lowest, const void *bytes) {
    if (lowest->descents && (unsigned long)bytes >= lowest->address) return;
    lowest->address = (unsigned long)bytes;
    lowest->descents++;
}

unsigned sum_arguments(const char *kinds, ...) {
    unsigned sum = 0;
    va_list arguments;
    va_start(arguments, kinds);
    for (; *kinds; kinds++) {
        sum *= 7;
        if (*kinds == 'u') sum += va_arg(arguments, unsigned);
        if (*kinds == 'w') sum += (unsigned)(va_arg(arguments, unsigned long long) >> 9);
        if (*kinds == 'h') sum += (unsigned)(va_arg(arguments, unsigned __int128) >> 60);
        if (*kinds == 'd') sum += (unsigned)va_arg(arguments, double);
    }
    va_end(arguments);
    return sum;
}

unsigned sum_miscast(unsigned value) {
    unsigned (*volatile sum)(const char *, unsigned) = (unsigned (*)(const char *, unsigned))sum_arguments;
    return sum("u", value);
}

void (*volatile takes_one)(void) = (void (*)(void))step;

static void run(Function *function, unsigned first, unsigned second) {
#ifdef __cplusplus
    try {
        note(function(first, second));
    } catch (const Base &error) {
        note(error.value + 1);
    } catch (Other error) {
        note(error.value + 2);
    } catch (unsigned error) {
        note(error + 3);
    }
#else
    note(function(first, second));
#endif
}

int main(void) {
    start_signals();
    for (unsigned index = 0; index < function_count; index++) {
        trace = 0;
        for (unsigned round = 0; round < RUNS_OF_EACH; round++) {
            random_state = index * RUNS_OF_EACH + round;
            fuel = FUEL;
            steps_between_throws = 2 + round;
            unsigned first = next_random();
            run(functions[index], first, next_random());
            end_child();
        }
        printf("f%u %08x\n", index, trace);
        fflush(stdout);
    }
}
