/* fork, wait, groups, exec and spawn. The program executes itself, with a word that says what to check. */
#include "check.h"

#include <spawn.h>
#include <sys/resource.h>

static char self[4096];

static void wait_forever(void) {
    for (;;) pause();
}

static void waiting_without_blocking(void) {
    siginfo_t info;
    int status;
    pid_t child = start_child(wait_forever);
    CHECK(kill(child, 0) == 0 && waitpid(child, &status, WNOHANG) == 0);
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOHANG) == 0 && info.si_pid == 0);
    kill(child, SIGTERM);
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0 && info.si_code == CLD_KILLED && info.si_status == SIGTERM);
    CHECK(kill(child, 0) == 0 && wait3(&status, 0, NULL) == child && died_of(status) == SIGTERM);
    FAILS_WITH(ESRCH, kill(child, 0));
    FAILS_WITH(ECHILD, wait(NULL));
}

static void stopping_and_continuing(void) {
    int status;
    pid_t child = start_child(wait_forever);
    kill(child, SIGSTOP);
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    kill(child, SIGCONT);
    CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    kill(child, SIGKILL);
    CHECK(died_of(status_of(child)) == SIGKILL);
}

static void start_session(void) {
    CHECK(setsid() == getpid() && getsid(0) == getpid() && getpgrp() == getpid());
    FAILS_WITH(EPERM, setsid());
}

static void groups_and_sessions(void) {
    int status;
    pid_t leader = start_child(wait_forever), member = start_child(wait_forever);
    CHECK(getpgid(leader) == getpgrp() && setpgid(leader, 0) == 0 && setpgid(member, leader) == 0 && getpgid(member) == leader);
    CHECK(kill(-leader, SIGHUP) == 0);
    for (int index = 0; index < 2; index++) CHECK(waitpid(-leader, &status, 0) > 0 && died_of(status) == SIGHUP);
    CHECK(in_child(start_session) == 0);
}

static void do_nothing(void) {}

static void ignored_children_leave_no_zombies(void) {
    signal(SIGCHLD, SIG_IGN);
    start_child(do_nothing);
    FAILS_WITH(ECHILD, wait(NULL));
    signal(SIGCHLD, SIG_DFL);
}

/* Each child says which id it has. */
static void fork_tree(int depth) {
    for (int round = 0; round < 3 && depth > 0; round++) {
        pid_t children[2];
        for (int index = 0; index < 2; index++) {
            children[index] = fork();
            if (children[index] > 0) continue;
            fork_tree(depth - 1);
            _exit(getpid() % 256);
        }
        for (int index = 0; index < 2; index++) CHECK(WEXITSTATUS(status_of(children[index])) == children[index] % 256);
    }
}

static void nested_forks_give_the_right_ids(void) { fork_tree(2); }

static void vfork_waits_for_the_child(void) {
    pid_t child = vfork();
    if (child == 0) {
        sleep_ms(30);
        _exit(mkdir("made", 0700));
    }
    CHECK(rmdir("made") == 0 && status_of(child) == 0);
}

static void store_through_null(void) { *(volatile int *volatile)NULL = 1; }
static void null_pointer_ends_the_process(void) { CHECK(in_child(store_through_null) != 0); }

static void exec_with_state(void) {
    change_mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    signal(SIGHUP, SIG_IGN);
    umask(027);
    alarm(1000);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200});
    CHECK(mkdir("inner", 0700) == 0 && symlink(self, "inner/link") == 0 && chdir("inner") == 0);
    execve("./link", (char *[]){"-other name", "state", "\xff\xef\x9e\x80", "", NULL}, (char *[]){NULL});
    _exit(1);
}

static int check_state(char **arguments) {
    sigset_t pending;
    struct rlimit limit;
    CHECK(strcmp(arguments[0], "-other name") == 0 && strcmp(arguments[2], "\xff\xef\x9e\x80") == 0 && !*arguments[3] && !arguments[4]);
    CHECK(!*environ && strcmp(program_invocation_short_name, "-other name") == 0);
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1) && raise(SIGHUP) == 0);
    CHECK(umask(0) == 027 && alarm(0) > 900 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 100);
    return 5;
}

static void exec_keeps_what_linux_keeps(void) { CHECK(WEXITSTATUS(in_child(exec_with_state)) == 5); }

static void exec_script_from_path(void) {
    setenv("PATH", "/nowhere:inner", 1);
    execlp("script", "script", "argument", NULL);
}

static int check_script(char **arguments) {
    return strcmp(arguments[2], "inner/script") == 0 && strcmp(arguments[3], "argument") == 0 && !arguments[4] ? 6 : 1;
}

static void scripts(void) {
    write_file("inner/script", "#! inner/link  script option \nbody\n", 0755);
    CHECK(WEXITSTATUS(in_child(exec_script_from_path)) == 6);
    write_file("text", "no interpreter\n", 0755);
    write_file("private", "#!inner/link\n", 0644);
    FAILS_WITH(ENOEXEC, execl("text", "text", NULL));
    FAILS_WITH(EACCES, execl("private", "private", NULL));
    FAILS_WITH(EACCES, execl("inner", "inner", NULL));
    FAILS_WITH(ENOENT, execl("missing", "missing", NULL));
}

static int check_spawned(void) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return write(9, "spawned", 7) == 7 && sigismember(&mask, SIGUSR2) && getpgrp() == getpid() ? 7 : 1;
}

static void *spawn(void *unused) {
    pid_t child;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t mask = set_of(SIGUSR2);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_RESETIDS | POSIX_SPAWN_USEVFORK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 9, "output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    char *arguments[] = {"name", "spawned", NULL};
    struct stat output;
    CHECK(posix_spawn(&child, self, &actions, &attributes, arguments, environ) == 0 && WEXITSTATUS(status_of(child)) == 7);
    CHECK(stat("output", &output) == 0 && output.st_size == 7);
    CHECK(posix_spawnp(&child, "no-such-program", NULL, NULL, arguments, environ) == ENOENT);
    FAILS_WITH(ECHILD, wait(NULL));
    return NULL;
}

static void spawning(void) { spawn(NULL); }
static void spawning_from_a_thread(void) { in_thread(spawn, NULL); }

static void *exec_self(void *unused) { return (void *)(intptr_t)execl(self, "name", "exit", NULL); }
static void exec_in_thread(void) { in_thread(exec_self, NULL); }
static void *keep_waking(void *unused) {
    for (;;) sleep_ms(1);
}
static void exec_beside_threads(void) {
    for (int count = 0; count < 3; count++) start_thread(keep_waking, NULL);
    FAILS_WITH(ENOENT, execl("missing", "missing", NULL));
    exec_self(NULL);
}
static void exec_descriptor(void) { fexecve(open(self, O_RDONLY), (char *[]){"name", "exit", NULL}, environ); }

static void exit_at_once(void) {
    for (int count = 0; count < 3; count++) start_thread(keep_waking, NULL);
    exit(4);
}

static void a_process_can_end_as_its_threads_start(void) {
    for (int round = 0; round < 10; round++) CHECK(WEXITSTATUS(in_child(exit_at_once)) == 4);
}

static void compute_for_ever(void) {
    for (volatile int count = 0;; count++) {}
}

static void limit_and_fork(void) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && setrlimit(RLIMIT_CPU, &(struct rlimit){1, 5}) == 0);
    CHECK(died_of(in_child(compute_for_ever)) == SIGXCPU);
}

static void processor_time_can_be_limited(void) { CHECK(in_child(limit_and_fork) == 0); }

static void other_ways_to_exec(void) {
    CHECK(WEXITSTATUS(in_child(exec_in_thread)) == 8);
    CHECK(WEXITSTATUS(in_child(exec_beside_threads)) == 8);
    CHECK(WEXITSTATUS(in_child(exec_descriptor)) == 8);
}

static void spin(void) {
    while (clock() < CLOCKS_PER_SEC / 20) {}
}

static void childrens_time_is_counted(void) {
    struct rusage usage;
    CHECK(wait4(start_child(spin), NULL, 0, &usage) > 0 && usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 40000);
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "state") == 0) return check_state(arguments);
    if (count > 1 && strcmp(arguments[1], "script option") == 0) return check_script(arguments);
    if (count > 1 && strcmp(arguments[1], "spawned") == 0) return check_spawned();
    if (count > 1) return 8;
    CHECK(realpath(arguments[0], self));
    RUN(waiting_without_blocking);
    RUN(stopping_and_continuing);
    RUN(groups_and_sessions);
    RUN(ignored_children_leave_no_zombies);
    RUN(nested_forks_give_the_right_ids);
    RUN(vfork_waits_for_the_child);
    RUN(null_pointer_ends_the_process);
    RUN(exec_keeps_what_linux_keeps);
    RUN(scripts);
    RUN(spawning);
    RUN(other_ways_to_exec);
    RUN(a_process_can_end_as_its_threads_start);
    RUN(processor_time_can_be_limited);
    RUN(childrens_time_is_counted);
    RUN(spawning_from_a_thread);
}
