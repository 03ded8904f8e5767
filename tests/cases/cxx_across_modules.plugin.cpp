#include <cstdio>
#include <exception>
#include <stdexcept>

struct Custom { int code; };

struct Cleanup {
    ~Cleanup() { std::printf(" [unwinding %d]", std::uncaught_exceptions()); }
};

extern "C" void throw_standard() { throw std::out_of_range("range"); }
extern "C" void throw_custom() { throw Custom{5}; }
extern "C" void rethrow_current() { throw; }

extern "C" int catch_from(void (*action)()) {
    try {
        Cleanup cleanup;
        action();
    } catch (const Custom &custom) { return custom.code; }
    return 0;
}
