// Exceptions cross between an executable and a dlopened library in both directions and share one
// state, in the first process, a forked child and a thread.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>
#include <thread>

struct Custom { int code; };

static void *library;

template <class Function> static Function *find(const char *name) {
    return reinterpret_cast<Function *>(dlsym(library, name));
}

static void (*throw_standard)(), (*throw_custom)(), (*rethrow_current)();
static int (*catch_from)(void (*)());

static void exercise(const char *where) {
    std::printf("%s:", where);
    try { throw_standard(); } catch (const std::exception &e) { std::printf(" %s", e.what()); }
    try { throw_custom(); } catch (Custom c) { std::printf(" %d", c.code); }
    std::printf(" %d", catch_from([] { throw Custom{7}; }));
    try {
        try { throw 9; } catch (int) { rethrow_current(); }
    } catch (int n) { std::printf(" %d\n", n); }
    std::fflush(stdout);
}

int main() {
    if (!(library = dlopen("./plugin.so", RTLD_NOW))) return 1;
    throw_standard = find<void()>("throw_standard");
    throw_custom = find<void()>("throw_custom");
    rethrow_current = find<void()>("rethrow_current");
    catch_from = find<int(void (*)())>("catch_from");
    exercise("first");
    if (fork() == 0) {
        exercise("child");
        _exit(0);
    }
    wait(nullptr);
    std::thread(exercise, "thread").join();
}
