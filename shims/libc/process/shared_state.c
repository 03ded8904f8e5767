#include "processes.h"

#include <sys/ipc.h>
#include <sys/random.h>

#include "memory.h"

/* The host names a segment's file after its key, in a folder that other boots may share. So the key
   is random but for its upper bits, and the segment is found by its id. Those count up from one. */
enum { KEY_MARK = 0x6c000000, KEY_RANDOM_BITS = 0x00ffffff, LIKELY_IDS = 4 };

/* Stands in if a grate refuses the segment. */
static struct shared_state *private_state(void) {
    int address = map_memory(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_host_error(address)) __builtin_trap();
    return (struct shared_state *)address;
}

/* Programs of earlier versions know the segment by its size. */
_Static_assert((sizeof(struct shared_state) - 1) / PAGE == offsetof(struct shared_state, has_runner) / PAGE, "it must not gain a page");

struct shared_state *shared;
static int segment;

static int find_segment(int last_id) {
    for (int id = 1; id <= last_id; id++) {
        struct host_segment status;
        if (host(HOST_SHMCTL, id, IPC_STAT, host_address(&status)) != 0) continue;
        if ((status.key & ~KEY_RANDOM_BITS) == KEY_MARK && status.size == round_to_pages(sizeof *shared)) return id;
    }
    return 0;
}

static int create_segment(void) {
    int key = 0;
    host(HOST_GETRANDOM, host_address(&key), sizeof key, 0);
    int id = create_host_segment(KEY_MARK | (key & KEY_RANDOM_BITS), sizeof *shared, IPC_CREAT | IPC_EXCL | 0600);
    /* Under a parent with another library, two may get here at once. The earlier segment wins. */
    return id > 0 ? find_segment(id) : 0;
}

static void map_segment(void) {
    int address = segment ? host(HOST_SHMAT, segment, 0, 0) : -ENOMEM;
    shared = is_host_error(address) ? private_state() : (struct shared_state *)address;
}

void attach_shared_state(void) {
    segment = find_segment(LIKELY_IDS);
    if (!segment) segment = create_segment();
    map_segment();
}

/* The host gives a child of fork a private copy of each segment. */
void reattach_shared_state(void) {
    host(HOST_MUNMAP, host_address(shared), sizeof *shared);
    map_segment();
}

bool is_alive(pid_t pid) { return is_pid(pid) && host(HOST_KILL, pid, DOORBELL) != -ESRCH; }

enum { HAS_WAITERS = 1 << 30 };

void acquire_shared(_Atomic int *lock) {
    defer_signals();
    int holder = 0;
    if (atomic_compare_exchange_strong(lock, &holder, own_pid())) return;
    for (;;) {
        holder = atomic_load(lock);
        if (holder != 0) {
            if (!atomic_compare_exchange_strong(lock, &holder, holder | HAS_WAITERS)) continue;
            holder |= HAS_WAITERS;
            /* A holder can be killed. */
            if (futex_sleep(lock, holder, 50 * MILLISECOND, true) != -ETIMEDOUT || is_alive(holder & ~HAS_WAITERS)) continue;
        }
        if (atomic_compare_exchange_strong(lock, &holder, own_pid() | HAS_WAITERS)) return;
    }
}

void release_shared(_Atomic int *lock) {
    if (atomic_exchange(lock, 0) & HAS_WAITERS) futex_wake(lock, 1, true);
    allow_signals();
}

void enter_process(pid_t pid, pid_t parent, pid_t group, pid_t session) {
    struct process *process = process_entry(pid);
    if (process->state != PROCESS_UNKNOWN) return;
    process->parent = parent;
    process->group = group;
    process->session = session;
    process->state = PROCESS_RUNNING;
    if (pid > shared->last_pid) shared->last_pid = pid;
}
