/* What `lind-toolchain doctor` compiles and runs. */
#include <setjmp.h>
#include <stdio.h>

#ifdef __lind__
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled;
static void handle(int signal) { handled = signal; }
#endif

static jmp_buf buffer;

int main(void) {
    if (setjmp(buffer) == 0) longjmp(buffer, 1);
#ifdef __lind__
    int status;
    pid_t child = fork();
    if (child == 0) _exit(7);
    if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 7) return 1;
    signal(SIGUSR1, handle);
    kill(getpid(), SIGUSR1);
    if (!handled) return 2;
#endif
#ifdef __cplusplus
    try { throw 1; } catch (int) {}
#endif
    puts("healthy");
    return 0;
}
