/* The library's start. crt1.o is part of programs that we did not build, so we attach to two of
   the functions that it calls. */
#include "processes.h"

#include <stdlib.h>
#include <sys/time.h>
#include <err.h>
#include <sysexits.h>
#include <unistd.h>

#include "memory.h"
#include "paths.h"
#include "program.h"
#include "runner.h"
#include "timers.h"

struct lind_cc_program __lind_cc_program;

extern int __libc_argc;
extern char **__libc_argv;
extern void *__libc_stack_end;

static char **own_environment;
/* The host aborts at an exit before the program has started. */
static bool lacks_directory;

/* Removes the variable from the program's environment. */
static const char *take_variable(const char *prefix) {
    for (char **entry = own_environment; *entry; entry++) {
        if (strncmp(*entry, prefix, strlen(prefix)) != 0) continue;
        const char *value = *entry + strlen(prefix);
        while ((entry[0] = entry[1])) entry++;
        return value;
    }
    return NULL;
}

/* Moves `text` past the number, and past the comma after it. */
static int take_number(const char **text) {
    int number = 0;
    for (; **text && **text != ','; ++*text) number = number * 10 + **text - '0';
    if (**text) ++*text;
    return number;
}

/* Asks lind-run for something about one of the machine's descriptors: see src/runner/traced_calls.rs. */
static int ask_for_descriptor(int fd) {
    enum { FAMILY = 0x4c43 };
    return host(HOST_SOCKET, FAMILY, 0, fd);
}

/* Each number in the list ends with a comma, and they rise. */
static void take_descriptors(const char *list) {
    while (*list) {
        int wanted = take_number(&list);
        int fd = ask_for_descriptor(wanted);
        if (fd < 0 || fd == wanted) continue;
        host(HOST_DUP2, fd, wanted);
        host(HOST_CLOSE, fd);
    }
}

/* Stands for a copy of standard output that the host makes at its start, and forgets. */
enum { STRAY_OUTPUT = -1 };

static void release_descriptor(int fd) {
    int replaced = ask_for_descriptor(fd);
    if (replaced >= 0) host(HOST_CLOSE, replaced);
}

/* The host never closes the machine's first three descriptors, so the program gets copies, and lind-run
   lets go of input and output. It also stops the host at each write to the third, to catch a panic. */
static void copy_standard_descriptors(void) {
    release_descriptor(STRAY_OUTPUT);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int copy = host(HOST_DUP, fd);
        if (copy < 0) continue;
        host(HOST_DUP2, copy, fd);
        host(HOST_CLOSE, copy);
        if (fd != STDERR_FILENO) release_descriptor(fd);
    }
}

/* What lind-run knows, and the runtime has no way to pass. */
static void take_launch_settings(void) {
    const char *directory = take_variable("LIND_RUN_CWD="), *processors = take_variable("LIND_RUN_PROCESSORS=");
    const char *libraries = take_variable("LIND_RUN_LIBRARIES=");
    const char *name = take_variable("LIND_RUN_NAME="), *ids = take_variable("LIND_RUN_IDS=");
    take_descriptors(take_variable("LIND_RUN_DESCRIPTORS=") ?: "");
    if (processors) copy_standard_descriptors();
    for (const char *closed = take_variable("LIND_RUN_CLOSED=") ?: ""; *closed;) host(HOST_CLOSE, take_number(&closed));
    if (name) __lind_cc_program.arguments[0] = (char *)name;
    if (processors) shared->has_runner = true;
    if (libraries) strlcpy(shared->library_path, libraries, sizeof shared->library_path);
    lacks_directory = directory && enter_first_directory(directory) != 0;
    if (processors) shared->processors = take_number(&processors);
    /* A grate gives ids to the host. */
    if (ids && !is_grate()) {
        shared->runner_pid = take_number(&ids);
        shared->runner_parent = take_number(&ids);
    }
}

static void ignore_signals(signal_set signals) {
    claim_from_host(signals);
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (signals & SIGNAL_BIT(number)) signal_actions[number].handler = SIG_IGN;
    }
}

static void take_over_signals(void) {
    claim_from_host(SIGNAL_BIT(DOORBELL) | inherited.mask);
    main_thread->mask = inherited.mask;
    ignore_signals(inherited.ignored);
    if (inherited.alarm_due) {
        set_timer(ITIMER_REAL, &(struct timer_setting){inherited.alarm_due, inherited.alarm_interval}, true, NULL);
    }
}

static void join_other_processes(void) {
    pid_t parent = host(HOST_GETPPID);
    const struct process *known = is_in_use(process_entry(parent)) ? process_entry(parent) : NULL;
    acquire_shared(&shared->lock);
    bool is_new = own_entry()->state == PROCESS_UNKNOWN;
    enter_process(own_pid(), parent, known ? known->group : OUTER_LEADER, known ? known->session : OUTER_LEADER);
    own_entry()->state = PROCESS_RUNNING;
    release_shared(&shared->lock);
    start_clocks(is_new);
}

/* Lind runs the constructors of its own toolchain's programs before crt1.o, and libc.so's first. */
__attribute__((constructor(102))) static void start_library(void) {
    if (shared) return;
    defer_signals();
    __lind_init_addr_translation();
    /* Signals that came during the exec must not take the host's default. */
    set_host_mask(~(signal_set)0);
    main_thread->id = own_pid();
    protect_null_page();
    unpack_handover();
    own_environment = environ;
    take_over_signals();
    attach_shared_state();
    join_other_processes();
    take_launch_settings();
    ignore_signals(attach_mailbox());

    __libc_argc = __lind_cc_program.argument_count;
    __libc_argv = __lind_cc_program.arguments;
    __libc_stack_end = stack_pointer();
    program_invocation_name = __libc_argv[0];
    const char *slash = strrchr(program_invocation_name, '/');
    program_invocation_short_name = slash ? (char *)slash + 1 : program_invocation_name;
    /* A library of lind-cc 0.1.0 that is loaded while environ is null holds its constructors back. */
    environ = NULL;
    main_thread->deferrals--;
}

void glibc_init_thread(void) ORIGINAL(__wasi_init_tp);

void __wasi_init_tp(void) {
    start_library();
    glibc_init_thread();
    introduce_thread_to_glibc();
    set_default_thread_attributes();
}

/* Signals that were pending at the exec, or were sent since. */
static void receive_early_signals(void) {
    acquire(&process_lock);
    set_host_mask(0);
    struct signal signal;
    while (take_mail(~(signal_set)0, &signal)) queue_signal(NULL, signal);
    collect_children();
    listen_to_runner();
    watch_processor_limit();
    release(&process_lock);
}

void glibc_init_ctype(void) ORIGINAL(__ctype_init);

/* The last call of crt1.o before main, by when it has replaced environ with the host's version. */
void __ctype_init(void) {
    glibc_init_ctype();
    if (!own_environment) return;
    environ = own_environment;
    own_environment = NULL;
    if (lacks_directory) errx(EX_OSERR, "cannot enter the working folder");
    receive_early_signals();
    start_foreign_program();
}
