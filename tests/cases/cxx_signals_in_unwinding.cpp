// While an exception unwinds: a fatal signal ends the process, exit works, and after a handler
// forks both processes go on unwinding.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

static volatile sig_atomic_t is_child;

static void fork_in_handler(int) {
    if (fork() == 0) is_child = 1;
    else wait(nullptr);
}

struct OnUnwind {
    void (*action)();
    ~OnUnwind() { action(); }
};

static void unwind(void (*action)()) {
    try {
        OnUnwind guard{action};
        throw std::runtime_error("thrown");
    } catch (const std::exception &e) { std::printf("%s caught %s\n", is_child ? "child" : "parent", e.what()); }
    std::fflush(stdout);
}

static int status_after(void (*action)()) {
    int status;
    if (fork() == 0) {
        unwind(action);
        _exit(99);
    }
    wait(&status);
    return status;
}

int main() {
    int killed = status_after([] {
        kill(getpid(), SIGTERM);
        for (volatile int spin = 0;; spin = 0) (void)spin;
    });
    std::printf("killed by %d\n", WIFSIGNALED(killed) ? WTERMSIG(killed) : -1);
    std::fflush(stdout);
    std::printf("exited with %d\n", WEXITSTATUS(status_after([] { std::exit(3); })));
    std::fflush(stdout);
    signal(SIGUSR1, fork_in_handler);
    unwind([] { kill(getpid(), SIGUSR1); });
}
