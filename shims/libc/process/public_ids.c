/* The process ids that a program sees.

   Inside the library they are the host's, which count from one in each run. In `lind-toolchain shell`
   many runs share files, and talk to native programs. So there the first process has the id of its
   lind-run, which passes signals on. The others lie beyond Linux's ids, in a range of that run's own. */
#include "processes.h"

#include <unistd.h>

enum { LINUX_PID_COUNT = 1 << 22, RANGE_COUNT = 1 << 15 };

static pid_t start_of_range(void) { return LINUX_PID_COUNT + shared->runner_pid % RANGE_COUNT * PID_COUNT; }

pid_t to_public(pid_t pid) {
    if (!shared->runner_pid || pid <= 0) return pid;
    return pid == FIRST_PID ? shared->runner_pid : start_of_range() + pid;
}

pid_t from_public(pid_t pid) {
    if (!shared->runner_pid || pid == 0 || pid == -1 || pid == INT_MIN) return pid;
    if (pid < 0) return -from_public(-pid);
    if (pid == shared->runner_pid) return FIRST_PID;
    pid_t in_range = pid - start_of_range();
    return in_range > FIRST_PID && in_range <= OUTER_LEADER ? in_range : OUTSIDE;
}

/* Only a main thread has its process's id. */
pid_t thread_from_public(pid_t id) { return id == getpid() ? own_pid() : id; }

pid_t gettid(void) { return current_thread() == main_thread ? getpid() : current_thread()->id; }

pid_t getpid(void) { return shared ? to_public(own_pid()) : own_pid(); }
