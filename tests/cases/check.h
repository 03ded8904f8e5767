/* For the cases of the C library. Each behaviour is a function, whose name is printed once it has
   run; a check that fails is printed too, and so differs from the native output. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? 0 : dprintf(STDOUT_FILENO, "line %d: %s (errno %d)\n", __LINE__, #condition, errno))
#define FAILS_WITH(error, call) CHECK((errno = 0, (long)(call) == -1 && errno == (error)))
#define RUN(behaviour) (behaviour(), dprintf(STDOUT_FILENO, "%s\n", #behaviour))

static inline int status_of(pid_t child) {
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static inline pid_t start_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    return child;
}

/* Returns the wait status. */
static inline int in_child(void (*body)(void)) { return status_of(start_child(body)); }

static inline int died_of(int status) { return WIFSIGNALED(status) ? WTERMSIG(status) : 0; }

static inline pthread_t start_thread(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void *result_of(pthread_t thread) {
    void *result = NULL;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void *in_thread(void *(*routine)(void *), void *argument) { return result_of(start_thread(routine, argument)); }

static inline void sleep_ms(int milliseconds) {
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0) {}
}

static inline long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static inline sigset_t set_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static inline void change_mask(int how, int number) {
    sigset_t set = set_of(number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline void write_file(const char *name, const char *text, mode_t mode) {
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, mode);
    CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
    close(fd);
}
