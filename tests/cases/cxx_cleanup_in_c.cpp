// Cleanups in C run when an exception passes them, but not when a longjmp does. Flags: -fexceptions
#include <csetjmp>
#include <cstdio>

extern "C" void call_with_cleanups(void (*)());

static std::jmp_buf target;

int main() {
    try {
        call_with_cleanups([] { throw 1; });
    } catch (int) {
        std::puts("caught");
    }
    if (setjmp(target) == 0) call_with_cleanups([] { std::longjmp(target, 1); });
    std::puts("jumped");
}
