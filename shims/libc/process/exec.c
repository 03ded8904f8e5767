/* glibc builds execv, execvp and the rest on execve. */
#include "processes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptors.h"
#include "memory.h"
#include "paths.h"
#include "record_locks.h"
#include "runner.h"
#include "timers.h"

/* As on Linux. */
enum { SCRIPT_DEPTH = 5, HEADER_SIZE = 256 };

struct command {
    struct path program;
    /* What the host is to load: that, or its machine code. */
    const char *file;
    /* The first lines of the scripts on the way, and the arguments that they put first. */
    char headers[SCRIPT_DEPTH + 1][HEADER_SIZE + 1];
    const char *prefix[2 * SCRIPT_DEPTH + 2], **first;
    char *const *arguments, *const *environment;
    /* Of the thread that asks. */
    signal_set mask;
    bool is_native;
    int error;
};

static int read_header(const char *path, char *header) {
    struct stat status;
    int error = host(HOST_STAT, host_address(path), host_address(&status));
    if (error) return error;
    if (!S_ISREG(status.st_mode)) return -EACCES;
    /* Not with open, which a grate may have taken over for the program that is about to start. */
    int fd = host(HOST_OPENAT, AT_FDCWD, host_address(path), O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0) return fd;
    memset(header, 0, HEADER_SIZE + 1);
    int length = host(HOST_PREAD, fd, host_address(header), HEADER_SIZE, 0);
    host(HOST_CLOSE, fd);
    /* Lind's own toolchain does not mark its programs as executable. */
    if (length < 0 || is_module(header)) return MINIMUM(length, 0);
    return host(HOST_ACCESS, host_address(path), X_OK);
}

/* Puts the interpreter of a `#!` line, and its one argument, before the arguments so far. */
static int add_interpreter(struct command *command, char *header) {
    static const char blanks[] = " \t";
    if (header[0] != '#' || header[1] != '!') return -ENOEXEC;
    char *end = header + strcspn(header, "\n");
    while (strchr(" \t\r", end[-1])) end--;
    *end = 0;
    char *interpreter = header + 2 + strspn(header + 2, blanks);
    if (!*interpreter) return -ENOEXEC;
    char *option = interpreter + strcspn(interpreter, blanks);
    if (*option) {
        *option++ = 0;
        *--command->first = option + strspn(option, blanks);
    }
    *--command->first = interpreter;
    return 0;
}

/* The host would give a script's interpreter argv[0] in place of the script's path. */
static int follow_scripts(struct command *command, const char *script) {
    command->first = &command->prefix[COUNT_OF(command->prefix) - 1];
    *command->first = NULL;
    for (int depth = 0;; depth++) {
        char *header = command->headers[depth];
        int error = read_header(command->program.name, header);
        if (error || is_module(header)) return error;
        command->is_native = memcmp(header, "\177ELF", 4) == 0;
        if (command->is_native) return 0;
        if (depth == SCRIPT_DEPTH) return -ELOOP;
        if (depth == 0) {
            *--command->first = script;
            if (command->arguments && *command->arguments) command->arguments++;
        }
        error = add_interpreter(command, header);
        if (!error) error = find_absolute_path(&command->program, AT_FDCWD, *command->first);
        if (error) return error;
    }
}

/* With process_lock. From here on, senders treat us as a program with another library. */
static void leave_signals_behind(struct thread *self) {
    struct process *process = own_entry();
    acquire_shared(&shared->lock);
    process->shielded = inherited.mask | inherited.ignored;
    process->has_executed = true;
    process->state = PROCESS_FOREIGN;
    release_shared(&shared->lock);
    futex_wake(&process->state, INT_MAX, true);
    prepare_host_for_exec();
    gather_signals();

    acquire_shared(&shared->lock);
    struct signal signal;
    while (take_signal(self, ~(signal_set)0, &signal)) post_mail(own_pid(), signal);
    release_shared(&shared->lock);
}

static void take_signals_back(void) {
    own_entry()->state = PROCESS_RUNNING;
    recover_host_after_exec();
    listen_to_runner();
    struct signal signal;
    while (take_mail(~(signal_set)0, &signal)) queue_signal(NULL, signal);
}

/* Returns only with an error. Other threads are held, and `command` may lie on the stack of one. */
static int hand_over(const struct command *command) {
    char path[PATH_MAX];
    strcpy(path, command->file);
    acquire(&process_lock);
    inherited.mask = command->mask;
    inherited.ignored = ignored_signals();
    prepare_timers_for_exec();
    struct handover handover;
    int error = pack_handover(path, command->first, command->arguments, command->environment, &handover);
    release(&process_lock);
    if (error) return error;

    bool has_ended_threads = has_had_threads && end_other_threads();
    acquire(&process_lock);
    unlock_files_that_exec_closes();
    leave_signals_behind(main_thread);
    error = host(HOST_EXEC, host_address(path), host_address(handover.arguments), host_address(handover.environment));
    take_signals_back();
    unmap_memory(handover.arguments, handover.size);
    release(&process_lock);
    /* As on Linux, past the point of no return. */
    if (has_ended_threads) die_by_signal(SIGSEGV);
    return error;
}

static void replace_program(void *argument) {
    struct command *command = argument;
    defer_signals();
    /* A host with wide results gives the new program the old one's memory. */
    bool is_safe = !has_had_threads || hold_other_threads() || !HOST_HAS_WIDE_RESULTS;
    command->error = is_safe ? hand_over(command) : -EBUSY;
    if (has_had_threads) let_other_threads_go_on();
    allow_signals();
}

static void replace_by_native_program(void *argument) {
    struct command *command = argument;
    command->error = become_native_program(&(struct native_command){
        command->program.name, command->first, (const char *const *)command->arguments,
        (const char *const *)command->environment, command->mask});
}

int execute(int directory, const char *path, char *const arguments[], char *const environment[], int flags) {
    struct command command = {.arguments = arguments, .environment = environment, .mask = current_thread()->mask};
    bool is_descriptor = (flags & AT_EMPTY_PATH) && path && !*path;
    int error = is_descriptor ? find_opened_path(&command.program, directory) : find_absolute_path(&command.program, directory, path);
    if (error) return error;
    struct stat status;
    if ((flags & AT_SYMLINK_NOFOLLOW) && status_at(directory, path, &status, flags) == 0 && S_ISLNK(status.st_mode)) return -ELOOP;

    char script[PATH_MAX];
    strcpy(script, directory == AT_FDCWD ? path : command.program.name);
    error = follow_scripts(&command, script);
    if (error) return error;
    if (command.is_native) {
        run_on_main_thread(replace_by_native_program, &command);
        return command.error;
    }
    char machine_code[PATH_MAX];
    command.file = find_machine_code(command.program.name, machine_code);
    run_on_main_thread(replace_program, &command);
    return command.error;
}

int execve(const char *path, char *const arguments[], char *const environment[]) {
    return with_errno(execute(AT_FDCWD, path, arguments, environment, 0));
}

int execveat(int directory, const char *path, char *const arguments[], char *const environment[], int flags) {
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) return with_errno(-EINVAL);
    return with_errno(execute(directory, path, arguments, environment, flags));
}

int fexecve(int fd, char *const arguments[], char *const environment[]) {
    return with_errno(fd < 0 ? -EINVAL : execute(fd, "", arguments, environment, AT_EMPTY_PATH));
}
