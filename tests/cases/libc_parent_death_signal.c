/* A process can ask for a signal when its parent ends, even by SIGKILL, and can name its thread. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int signal_of_orphan(int is_killed) {
    int ready[2], news[2], number = 0;
    pipe(ready);
    pipe(news);
    pid_t parent = fork();
    if (parent == 0) {
        if (fork() == 0) {
            sigset_t set;
            sigfillset(&set);
            sigprocmask(SIG_BLOCK, &set, NULL);
            prctl(PR_SET_PDEATHSIG, SIGUSR1);
            write(ready[1], "", 1);
            sigwait(&set, &number);
            _exit(write(news[1], &number, sizeof number) < 0);
        }
        read(ready[0], &number, 1);
        if (is_killed) write(news[1], &number, sizeof number), pause();
        _exit(0);
    }
    if (is_killed) read(news[0], &number, sizeof number), kill(parent, SIGKILL);
    wait(NULL);
    read(news[0], &number, sizeof number);
    return number;
}

int main(void) {
    int after_exit = signal_of_orphan(0), after_kill = signal_of_orphan(1);
    char name[16];
    prctl(PR_SET_NAME, "a name that is too long");
    prctl(PR_GET_NAME, name);
    printf("%d %d [%s]\n", after_exit == SIGUSR1, after_kill == SIGUSR1, name);
    return 0;
}
