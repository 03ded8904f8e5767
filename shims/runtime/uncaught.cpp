// WebAssembly lets an exception leave main, where C++ must call std::terminate. The handler can
// see the exception, as it does natively; but the stack has been unwound by then.
namespace std {
[[noreturn]] __attribute__((visibility("default"))) void terminate() noexcept;
}

extern "C" int __lind_cc_guard(int (*program)(int, char **), int count, char **arguments) {
    try {
        return program(count, arguments);
    } catch (...) {
        std::terminate();
    }
}
