/* A thread's identity, memory and life. */
#include "check.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <threads.h>

static void *give_self(void *unused) { return (void *)pthread_self(); }
static void *give_id(void *unused) { return (void *)(intptr_t)gettid(); }

static void identity(void) {
    pthread_t thread = start_thread(give_self, NULL);
    CHECK(pthread_equal((pthread_t)result_of(thread), thread));
    CHECK(gettid() == getpid());
    CHECK((intptr_t)in_thread(give_id, NULL) != getpid());
    CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);
}

static _Thread_local _Alignas(256) char aligned_local = 7;
static _Thread_local char large_local[3 << 20];

static int through_varargs(int count, ...) {
    va_list rest;
    va_start(rest, count);
    int value = va_arg(rest, long double);
    va_end(rest);
    return value;
}

static void *check_memory(void *unused) {
    _Alignas(16) char local[16];
    char *volatile on_stack = local, *volatile thread_local_address = &aligned_local;
    CHECK((uintptr_t)on_stack % 16 == 0 && (uintptr_t)thread_local_address % 256 == 0);
    CHECK(aligned_local++ == 7 && through_varargs(1, 7.0L) == 7 && toupper('a') == 'A');
    CHECK(large_local[0] == 0 && large_local[sizeof large_local - 1] == 0);
    memset(large_local, 1, sizeof large_local);
    volatile char large[2 << 20];
    large[0] = large[sizeof large - 1] = 1;
    return NULL;
}

static void stack_and_thread_locals(void) {
    for (int round = 0; round < 3; round++) in_thread(check_memory, NULL);
}

static void *give_local_address(void *unused) {
    volatile char local = 0;
    volatile uintptr_t address = (uintptr_t)&local;
    return (void *)address;
}

static void *start_another(void *unused) { return in_thread(give_id, NULL) ? give_local_address(NULL) : NULL; }

static void own_stack(void) {
    enum { SIZE = 4 << 20 };
    for (int round = 0; round < 20; round++) {
        char *stack = round % 2 ? aligned_alloc(4096, SIZE) : mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, SIZE);
        CHECK(pthread_create(&thread, &attributes, start_another, NULL) == 0);
        char *local = result_of(thread);
        CHECK(local > stack && local < stack + SIZE);
        round % 2 ? free(stack) : (void)munmap(stack, SIZE);
    }
}

static atomic_int count;

static void *add_one(void *unused) {
    count++;
    return NULL;
}

/* More stacks than fit into memory at once. */
static void many_rounds(void) {
    count = 0;
    for (int round = 0; round < 600; round++) {
        in_thread(add_one, NULL);
        pthread_detach(start_thread(add_one, NULL));
    }
    while (count < 1200) sleep_ms(1);
}

static char order[8];
static pthread_key_t key;

static void note(void *letter) { strcat(order, letter); }

static void *exit_with_handlers(void *unused) {
    pthread_setspecific(key, "k");
    pthread_cleanup_push(note, "a");
    pthread_cleanup_push(note, "never");
    pthread_cleanup_pop(0);
    pthread_cleanup_push(note, "b");
    pthread_exit("result");
    pthread_cleanup_pop(0);
    pthread_cleanup_pop(0);
    return NULL;
}

static void exit_runs_handlers_then_destructors(void) {
    pthread_key_create(&key, note);
    CHECK(strcmp(in_thread(exit_with_handlers, NULL), "result") == 0);
    CHECK(strcmp(order, "bak") == 0 && pthread_getspecific(key) == NULL);
}

static int ends[2];
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void unlock(void *unused) { CHECK(pthread_mutex_unlock(&mutex) == 0); }

static void *block(void *how) {
    char line[8];
    switch ((intptr_t)how) {
    case 0: CHECK(read(ends[0], line, 1) == 2); break;
    case 1: sleep(100); break;
    case 2: pause(); break;
    case 3: CHECK(!fgets(line, sizeof line, stdin)); break;
    case 4:
        pthread_mutex_lock(&mutex);
        pthread_cleanup_push(unlock, NULL);
        for (;;) pthread_cond_wait(&never, &mutex);
        pthread_cleanup_pop(0);
    default: for (;;) pthread_testcancel();
    }
    return NULL;
}

static void cancellation(void) {
    CHECK(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == 0);
    for (intptr_t how = 0; how < 6; how++) {
        pthread_t thread = start_thread(block, (void *)how);
        sleep_ms(20);
        CHECK(pthread_cancel(thread) == 0 && result_of(thread) == PTHREAD_CANCELED);
    }
    CHECK(ftrylockfile(stdin) == 0 && pthread_mutex_trylock(&mutex) == 0);
}

static void *outlive_main(void *main_thread) {
    exit(result_of((pthread_t)main_thread) == &key ? 3 : 4);
}

static void leave_main(void) {
    start_thread(outlive_main, (void *)pthread_self());
    pthread_exit(&key);
}

static void main_thread_may_exit_first(void) { CHECK(WEXITSTATUS(in_child(leave_main)) == 3); }

static void *call_abort(void *unused) { abort(); }
static void abort_in_thread(void) { in_thread(call_abort, NULL); }
static void abort_ends_the_process(void) { CHECK(died_of(in_child(abort_in_thread)) == SIGABRT); }

static void *churn(void *unused) {
    for (int round = 0; round < 3000; round++) {
        size_t size = round % 100 == 0 ? 1 << 20 : round;
        char *block = memset(malloc(size + 1), round, size + 1);
        CHECK(block[0] == (char)round && block[size] == (char)round);
        free(block);
    }
    return NULL;
}

static void malloc_in_parallel(void) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) threads[index] = start_thread(churn, NULL);
    for (int index = 0; index < 4; index++) result_of(threads[index]);
}

static int give_minus_five(void *unused) { thrd_exit(-5); }

static void c11_threads(void) {
    thrd_t thread;
    int result = 0;
    CHECK(thrd_create(&thread, give_minus_five, NULL) == thrd_success && thrd_join(thread, &result) == thrd_success && result == -5);
}

int main(void) {
    RUN(main_thread_may_exit_first);
    RUN(abort_ends_the_process);
    RUN(identity);
    RUN(stack_and_thread_locals);
    RUN(own_stack);
    RUN(exit_runs_handlers_then_destructors);
    RUN(cancellation);
    RUN(malloc_in_parallel);
    RUN(c11_threads);
    RUN(many_rounds);
}
