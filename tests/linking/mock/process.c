/* What the loader and the programs need of a process: memory, exit handlers, a child and a thread. */
#include <stdlib.h>
#include <unistd.h>

#include "memory.h"
#include "mock.h"
#include "processes.h"
#include "program.h"

struct lind_cc_program __lind_cc_program;
char **environ, *program_invocation_name = "main";
const char *program_path = "/main";
static struct shared_state only_state;
struct shared_state *shared = &only_state;

struct thread first_thread, *main_thread = &first_thread;
_Thread_local struct thread *secondary_thread;
bool has_had_threads;

int *__errno_location(void) {
    static _Thread_local int number;
    return &number;
}

char *getenv(const char *name) { return NULL; }
const char *find_machine_code(const char *path, char *room) { return path; }
void signal_callback(int handler, int number) { __builtin_trap(); }

/* A block has its size before it. None is used twice, so that a use after free shows. */
void *__libc_malloc(size_t size) {
    static size_t heap[1 << 20], used;
    size_t *block = &heap[used];
    used += 2 + __builtin_align_up(size, 8) / sizeof *heap;
    if (used > COUNT_OF(heap)) __builtin_trap();
    block[1] = size;
    return memset(block + 2, 0xa5, size);
}

void __libc_free(void *block) {
    if (block) memset(block, 0xa5, ((size_t *)block)[-1]);
}

void *__libc_realloc(void *block, size_t size) {
    void *larger = __libc_malloc(size);
    if (block) memcpy(larger, block, MINIMUM(size, ((size_t *)block)[-1]));
    __libc_free(block);
    return larger;
}

void *allocate_pages(size_t size) { return memset(__libc_malloc(size), 0, size); }

static struct handler {
    void (*run)(void *);
    void *argument, *module;
    struct handler *earlier;
} *latest_handler;

int __cxa_atexit(void (*run)(void *), void *argument, void *module) {
    struct handler *handler = __libc_malloc(sizeof *handler);
    *handler = (struct handler){run, argument, module, latest_handler};
    latest_handler = handler;
    return 0;
}

/* A handler may run or add others, so the search starts again after each. */
void __cxa_finalize(void *module) {
    for (struct handler **link = &latest_handler; *link;) {
        struct handler *handler = *link;
        if (module && handler->module != module) {
            link = &handler->earlier;
            continue;
        }
        *link = handler->earlier;
        handler->run(handler->argument);
        link = &latest_handler;
    }
}

static void call(void *function) { ((void (*)(void))function)(); }
int atexit(void (*handler)(void)) { return __cxa_atexit(call, handler, NULL); }

void _exit(int status) { host_exit(status); }
void _Exit(int status) { host_exit(status); }

void exit(int status) {
    __cxa_finalize(NULL);
    host_exit(status);
}

static void be_child(void *steps) {
    has_had_threads = false;
    free_loader_in_child();
    call(steps);
    exit(0);
}

int run_in_child(void (*steps)(void)) { return host_fork(be_child, steps); }

static void be_thread(void *record) {
    struct thread *self = secondary_thread = record;
    show_thread_to_loader();
    self->result = self->routine(self->argument);
    hide_thread_from_loader();
}

/* The thread has ended by the time that this returns. */
int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    if (!has_had_threads) prepare_loader_for_threads();
    has_had_threads = true;
    host_thread(be_thread, &(struct thread){.routine = routine, .argument = argument});
    return 0;
}

int pthread_join(pthread_t thread, void **result) { return 0; }

/* Nobody else runs meanwhile, so waiting would be a deadlock. */
int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (mutex->__data.__lock++) __builtin_trap();
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) { return mutex->__data.__lock = 0; }
