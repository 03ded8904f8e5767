// An exception that nothing catches reaches the terminate handler.
#include <cstdio>
#include <cstdlib>
#include <exception>

int main() {
    std::set_terminate([] {
        try { throw; } catch (int n) { std::printf("terminating over %d\n", n); }
        std::exit(0);
    });
    throw 7;
}
