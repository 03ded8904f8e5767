/* Scheduling. Everything runs under the host's ordinary policy, at one priority, on any processor. */
#include "processes.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <threads.h>

static int check_process(pid_t pid) {
    if (pid < 0) return -EINVAL;
    return pid == 0 || thread_from_public(pid) % PID_COUNT == own_pid() || is_alive(from_public(pid)) ? 0 : -ESRCH;
}

static bool is_real_time(int policy) { return policy == SCHED_FIFO || policy == SCHED_RR; }

static int priority_bound(int policy, int of_real_time) {
    if (is_real_time(policy)) return of_real_time;
    return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE ? 0 : -EINVAL;
}

enum { LOWEST_PRIORITY = 1, HIGHEST_PRIORITY = 99 };

int keep_scheduling(int policy, const struct sched_param *parameters) {
    int lowest = priority_bound(policy, LOWEST_PRIORITY), highest = priority_bound(policy, HIGHEST_PRIORITY);
    if (lowest < 0 || !parameters || parameters->sched_priority < lowest || parameters->sched_priority > highest) return -EINVAL;
    return policy == SCHED_OTHER ? 0 : -EPERM;
}

int sched_get_priority_min(int policy) { return with_errno(priority_bound(policy, LOWEST_PRIORITY)); }

int sched_get_priority_max(int policy) { return with_errno(priority_bound(policy, HIGHEST_PRIORITY)); }

int sched_getscheduler(pid_t pid) { return with_errno(check_process(pid) ?: SCHED_OTHER); }

int sched_setscheduler(pid_t pid, int policy, const struct sched_param *parameters) {
    return with_errno(check_process(pid) ?: keep_scheduling(policy, parameters));
}

int sched_getparam(pid_t pid, struct sched_param *parameters) {
    if (!parameters) return with_errno(-EINVAL);
    parameters->sched_priority = 0;
    return with_errno(check_process(pid));
}

int sched_setparam(pid_t pid, const struct sched_param *parameters) {
    return with_errno(check_process(pid) ?: keep_scheduling(SCHED_OTHER, parameters));
}

static int check_thread(pthread_t thread) { return ((struct thread *)thread)->state == THREAD_RUNNING ? 0 : ESRCH; }

int pthread_getschedparam(pthread_t thread, int *policy, struct sched_param *parameters) {
    *policy = SCHED_OTHER;
    parameters->sched_priority = 0;
    return check_thread(thread);
}

int pthread_setschedparam(pthread_t thread, int policy, const struct sched_param *parameters) {
    return check_thread(thread) ?: -keep_scheduling(policy, parameters);
}

int pthread_setschedprio(pthread_t thread, int priority) {
    return check_thread(thread) ?: -keep_scheduling(SCHED_OTHER, &(struct sched_param){priority});
}

int getpriority(__priority_which_t which, id_t who) {
    if (which > PRIO_USER) return with_errno(-EINVAL);
    return with_errno(which == PRIO_PROCESS ? check_process(who) : 0);
}

int setpriority(__priority_which_t which, id_t who, int niceness) {
    return with_errno(which > PRIO_USER ? -EINVAL : niceness == 0 ? 0 : -EACCES);
}

/* Only lind-run can tell. */
static int processor_count(void) { return MINIMUM(MAXIMUM(shared->processors, 1), CPU_SETSIZE); }

int get_nprocs(void) { return processor_count(); }

int get_nprocs_conf(void) { return processor_count(); }

static int get_affinity(size_t size, cpu_set_t *set) {
    if (size * CHAR_BIT < (size_t)processor_count()) return -EINVAL;
    CPU_ZERO_S(size, set);
    for (int processor = 0; processor < processor_count(); processor++) CPU_SET_S(processor, size, set);
    return 0;
}

static int keep_affinity(size_t size, const cpu_set_t *set) {
    int included = 0;
    for (int processor = 0; processor < processor_count(); processor++) included += CPU_ISSET_S(processor, size, set);
    return included == 0 ? -EINVAL : included < processor_count() ? -EPERM : 0;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) { return with_errno(check_process(pid) ?: get_affinity(size, set)); }

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) { return with_errno(check_process(pid) ?: keep_affinity(size, set)); }

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) { return check_thread(thread) ?: -get_affinity(size, set); }

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    return check_thread(thread) ?: -keep_affinity(size, set);
}

/* Programs yield while they wait, so this is a good place to run a thread's handlers. */
static void yield_processor(void) {
    host(HOST_SCHED_YIELD);
    handle_signals();
}

int sched_yield(void) {
    yield_processor();
    return 0;
}

void thrd_yield(void) { yield_processor(); }
