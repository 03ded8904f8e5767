/* What the processes of one lind-boot know of each other.

   The host keeps only a parent and an exit status for each. Groups, sessions, stops, siginfo and
   record locks are kept in one System V segment that all attach. Any of them can write it, so no
   index from it is trusted, and it holds no pointer. */
#pragma once
#include "signals.h"

#include <sys/resource.h>
#include <sys/wait.h>

/* The host gives each id once, and aborts when they run out. */
enum { FIRST_PID = 1, PID_COUNT = 2048 };
/* The first process starts in a group and a session whose leader is outside, as under a script. */
enum { OUTER_LEADER = PID_COUNT };
/* Stands for any process of another run, or a native one. */
enum { OUTSIDE = OUTER_LEADER + 1 };

enum process_state {
    /* Not started yet, or known only to the host. */
    PROCESS_UNKNOWN,
    PROCESS_RUNNING,
    /* Between exec and the start of this library, which for a program with another never comes. */
    PROCESS_FOREIGN,
    PROCESS_ZOMBIE,
    PROCESS_GONE,
};

struct process {
    _Atomic int state;
    /* Whether a child of fork has its parent's System V segments. */
    _Atomic int has_attached;
    short parent, group, session;
    /* Whose record lock it waits for. */
    short blocked_by;
    /* A wait status that the parent has not taken yet, if `has_news`. */
    unsigned short status;
    bool has_news, is_news_announced;
    bool has_executed, must_restore_locks;
    /* What it died of, if the host does not know that signal. */
    unsigned char fatal_signal;
    /* Why posix_spawn's child gave up. */
    unsigned char spawn_error;
    /* What must not reach it through the host while it is foreign. */
    signal_set shielded;
    nanoseconds own_time, childrens_time;
};

struct mail {
    pid_t receiver;
    struct signal signal;
};

struct record_lock {
    uint64_t device, inode;
    /* Both are included. */
    int64_t first, last;
    short owner, type;
    int fd;
};

enum { MAIL_COUNT = 1024, RECORD_LOCK_COUNT = 1024 };

struct shared_state {
    /* Each holds the id of its holder. */
    _Atomic int lock, fork_lock;
    _Atomic int last_pid;
    pid_t foreground_group;
    int processors;
    /* Where lind-run has put the toolchain's libraries. */
    char library_path[PATH_MAX];
    /* The host's umask plus one, once it is known. */
    int host_umask;
    unsigned mail_count, record_lock_count;
    struct process processes[PID_COUNT];
    struct mail mail[MAIL_COUNT];
    struct record_lock record_locks[RECORD_LOCK_COUNT];
    /* Whether lind-run started the first process. */
    bool has_runner;
    _Atomic unsigned char signals_at_parents_death[PID_COUNT];
    /* In the shell: the machine's ids of lind-run and of its parent. */
    pid_t runner_pid, runner_parent;
};

struct limit {
    uint64_t current, maximum;
};

/* What exec keeps and the host does not. All zeros is the state of the first process. */
struct inheritance {
    signal_set mask, ignored;
    nanoseconds alarm_due, alarm_interval;
    bool has_umask, has_limits;
    int umask;
    struct limit limits[RLIM_NLIMITS];
};

BEGIN_PRIVATE
/* process/shared_state.c */
extern struct shared_state *shared;
void attach_shared_state(void);
void reattach_shared_state(void);
/* Take these after process_lock. */
void acquire_shared(_Atomic int *lock);
void release_shared(_Atomic int *lock);
/* With the lock. Does nothing for a process that has been entered. */
void enter_process(pid_t pid, pid_t parent, pid_t group, pid_t session);
/* Asks the host, which also rings the process's doorbell. */
bool is_alive(pid_t pid);

/* process/public_ids.c: each public function converts the ids that it takes and gives. These two keep
   errors, and what kill and waitpid make of numbers below one. */
pid_t to_public(pid_t pid);
pid_t from_public(pid_t pid);
pid_t thread_from_public(pid_t id);

/* process/mail.c */
int mail_signal(pid_t receiver, struct signal signal);
bool take_mail(signal_set wanted, struct signal *taken);
/* These two need the lock. */
int post_mail(pid_t receiver, struct signal signal);
void discard_mail(pid_t receiver);

/* process/children.c */
void collect_children(void);
void report_to_parent(int status);
struct child_news {
    pid_t pid;
    int status;
    nanoseconds time;
};
/* `selector` is as for waitpid, and `options` as for waitid. */
int wait_for_child(pid_t selector, int options, struct child_news *news);
/* With public ids. */
int wait_as_waitpid(pid_t selector, int *status, int options, nanoseconds *time);

/* process/fork.c and process/exit.c */
/* The machine stack has 8 MiB at most, so all frames fit in this much. */
enum { ROOM_FOR_FRAMES = 16 << 20 };
/* With memory_lock. Shared, so that a fork need not copy it. Both processes only read it. */
int map_room_for_frames(void);
pid_t fork_process(void);
/* On the main thread. In the child it has become `forker`. */
pid_t fork_for(struct thread *forker);
pid_t fork_through_main_thread(void);
void take_place_of(struct thread *forker);
void run_thread_able_to_fork(struct thread *self);
void wait_until_executed(pid_t child);
void prepare_to_end(void);
_Noreturn void end_process(int status);

/* process/exec.c */
int execute(int directory, const char *path, char *const arguments[], char *const environment[], int flags);

/* process/handover.c */
struct handover {
    /* Lists of host addresses, in one mapping. */
    uint64_t *arguments, *environment;
    size_t size;
};
/* `prefix` goes before the arguments, and ends with null. */
int pack_handover(const char *path, const char *const prefix[], char *const arguments[], char *const environment[],
                  struct handover *handover);
/* Sets `inherited`, and the program's path, arguments and environment. */
void unpack_handover(void);
extern const char *program_path;

/* loader/, or modules/libc_a.c */
/* Does for a program of another toolchain what ours ask for themselves. */
void start_foreign_program(void);
void prepare_loader_for_threads(void);
/* The first and the last that a further thread does. */
void show_thread_to_loader(void);
void hide_thread_from_loader(void);
void free_loader_in_child(void);
/* Where the calling thread has each module's thread-local storage. The count is -ENOSYS if a module cannot be told that. */
int count_thread_bases(void);
void save_thread_bases(char **bases);
void restore_thread_bases(char *const *bases);

/* process/scheduling.c: zero if these are the only policy and priority that there is. */
int keep_scheduling(int policy, const struct sched_param *parameters);

/* process/prctl.c */
void signal_orphans_of(pid_t parent);

/* process/groups.c */
bool is_group_in_session(pid_t group, pid_t session);

/* process/limits.c */
extern struct inheritance inherited;
uint64_t current_limit(int resource);
int exchange_limit(int resource, const struct limit *wanted, struct limit *earlier);
END_PRIVATE

static inline bool is_pid(pid_t pid) { return pid >= FIRST_PID && pid < PID_COUNT; }

static inline struct process *process_entry(pid_t pid) { return &shared->processes[(unsigned)pid % PID_COUNT]; }

static inline struct process *own_entry(void) { return process_entry(own_pid()); }

static inline pid_t last_pid(void) { return MINIMUM(shared->last_pid, PID_COUNT - 1); }

static inline bool is_in_use(const struct process *process) {
    return process->state != PROCESS_UNKNOWN && process->state != PROCESS_GONE;
}
