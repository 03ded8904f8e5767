/* What lind-run does for the processes that it has started. Under another runner, these do nothing. */
#pragma once
#include "signals.h"

BEGIN_PRIVATE
/* runner/mailbox.c */
/* Returns the signals that lind-run was started to ignore, to the first program. */
signal_set attach_mailbox(void);
/* Call it when this process may want a signal from outside that it did not want before. */
void listen_to_runner(void);
/* Whether the process that took those signals has ended, and has left them to this one. */
bool has_become_listener(void);
/* With process_lock: queues what was sent from outside. Returns when to look again, or NEVER. */
nanoseconds take_runner_signals(void);
/* Leaves the signals from outside to the oldest process that goes on. */
void stop_listening_to_runner(void);
void tell_runner_of_death(int signal);
/* The signal that matches a process's trap, or zero. The host only says that it exited with 1. */
int signal_of_trap(pid_t pid);

/* runner/connection.c */
int connect_to_runner(void);
bool send_to_runner(int fd, const void *bytes, size_t size);
/* Returns zero at the end, and at an error. */
int receive_from_runner(int fd, void *bytes, size_t room);
bool send_word(int runner, uint32_t word);
bool send_text(int runner, const char *text);
/* An error number, or a wait status. */
int receive_word(int runner, int if_gone);
/* In the shell: kill for a process or group of the machine's. */
int signal_outside(pid_t selector, int number);

/* runner/native_program.c */
struct native_command {
    const char *path;
    /* `prefix` goes before the arguments. Each list ends with null. */
    const char *const *prefix, *const *arguments, *const *environment;
    signal_set mask;
};
/* On the main thread. Returns only with an error. */
int become_native_program(const struct native_command *command);

/* runner/machine_code.c */
/* The file for the host to load in place of a module: `path` itself, or its machine code, named in `room`. */
const char *find_machine_code(const char *path, char room[PATH_MAX]);
/* Undoes that. */
const char *module_of_machine_code(const char *path);
END_PRIVATE
