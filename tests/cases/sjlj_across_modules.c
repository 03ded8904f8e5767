/* longjmp goes from a dlopened library to the executable, from the executable to the library, and
   through libc on the way, in the first process, a forked child and a thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*library_jump)(sigjmp_buf, int);
static int (*library_guard)(void (*)(sigjmp_buf));
static _Thread_local sigjmp_buf *target;

static void jump_to(sigjmp_buf env) { siglongjmp(env, 22); }
static int jump_from_comparator(const void *a, const void *b) { siglongjmp(*target, a != b ? 33 : 34); }

static void jump_through_libc(sigjmp_buf env) {
    int pair[2] = {2, 1};
    target = (sigjmp_buf *)env;
    qsort(pair, 2, sizeof *pair, jump_from_comparator);
}

static void ignore_and_jump(sigjmp_buf unused) { library_jump(*target, unused ? 44 : 45); }

static void *exercise(void *where) {
    sigjmp_buf env;
    int from_library = 0, past_library = 0;
    switch (sigsetjmp(env, 0)) {
    case 0: library_jump(env, 11); break;
    case 11: from_library = 11;
    }
    target = &env;
    switch (sigsetjmp(env, 1)) {
    case 0: library_guard(ignore_and_jump); break;
    case 44: past_library = 44;
    }
    int into_library = library_guard(jump_to), through_libc = library_guard(jump_through_libc);
    printf("%s: %d %d %d %d\n", (char *)where, from_library, into_library, through_libc, past_library);
    fflush(stdout);
    return NULL;
}

int main(void) {
    void *library = dlopen("./plugin.so", RTLD_NOW);
    if (!library) return 1;
    library_jump = (void (*)(sigjmp_buf, int))dlsym(library, "library_jump");
    library_guard = (int (*)(void (*)(sigjmp_buf)))dlsym(library, "library_guard");
    exercise("first");
    if (fork() == 0) {
        exercise("child");
        _exit(0);
    }
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, exercise, "thread");
    return pthread_join(thread, NULL);
}
