/* What an executable and lind-cc's C library tell each other. Programs outlive the library that
   they were linked with, so members are only ever added at the end. */
#pragma once

typedef void any_action(int number, void *info, void *context);

struct lind_cc_program {
    /* From the library. */
    int argument_count;
    char **arguments;

    /* From the executable; null in one that another toolchain built. */
    void (*call_handler)(void (*handler)(int), int number);
    void (*call_action)(any_action *action, int number, void *info, void *context);
    void *(*call_routine)(void *(*routine)(void *), void *argument);
    void (*call_procedure)(void (*procedure)(void));
    /* From a C++ executable: runs the calling thread's destructors, and calls pthread_exit again. */
    void (*unwind_thread)(void);
};

/* Weak, since Lind's own libc.so lacks it. */
extern struct lind_cc_program __lind_cc_program __attribute__((weak, visibility("default")));
