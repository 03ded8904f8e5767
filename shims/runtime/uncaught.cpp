// WebAssembly lets an exception leave main or a thread, where C++ must call std::terminate. The
// handler can see the exception, as it does natively; but the stack has been unwound by then.
namespace std {
[[noreturn]] __attribute__((visibility("default"))) void terminate() noexcept;
}

#ifdef __lind__
extern "C" {
#include "program.h"

[[noreturn]] __attribute__((visibility("default"))) void pthread_exit(void *result);
}

namespace {

// Thrown by pthread_exit and by cancellation, so that destructors run. The library has the
// thread's result already.
struct ThreadExit {
    bool has_arrived = false;

    // A catch (...) that does not rethrow cannot keep the thread alive.
    ~ThreadExit() {
        if (!has_arrived) pthread_exit(nullptr);
    }
};

void unwind_thread() { throw ThreadExit(); }

template <typename Body> auto guard(Body body) {
    try {
        return body();
    } catch (ThreadExit &exit) {
        exit.has_arrived = true;
    } catch (...) {
        std::terminate();
    }
    pthread_exit(nullptr);
}

void *call_routine(void *(*routine)(void *), void *argument) {
    return guard([=] { return routine(argument); });
}

} // namespace

extern "C" int __lind_cc_guard(int (*program)(int, char **), int count, char **arguments) {
    __lind_cc_program.call_routine = call_routine;
    __lind_cc_program.unwind_thread = unwind_thread;
    return guard([=] { return program(count, arguments); });
}
#else
extern "C" int __lind_cc_guard(int (*program)(int, char **), int count, char **arguments) {
    try {
        return program(count, arguments);
    } catch (...) {
        std::terminate();
    }
}
#endif
