/* Calls that only some systems allow can be linked, and either work or say why not. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <ucontext.h>

static int is_honest(int result) { return result >= 0 || errno == ENOSYS; }

int main(void) {
    ucontext_t context;
    struct sysinfo facts;
    printf("%d\n", is_honest(getcontext(&context)));
    printf("%d\n", is_honest(inotify_init1(0)));
    printf("%d\n", is_honest(timerfd_create(CLOCK_MONOTONIC, 0)));
    printf("%d\n", sysinfo(&facts) == 0 && facts.totalram > 0 && facts.freeram <= facts.totalram);
    return 0;
}
