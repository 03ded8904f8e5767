// A value from before setjmp survives a jump past a destructor, and setjmp works in a handler.
#include <csetjmp>
#include <cstdio>

static std::jmp_buf target;

__attribute__((noinline)) static void step(int what) {
    if (what == 1) std::longjmp(target, 1);
    if (what == 2) throw what;
}

struct Noisy {
    ~Noisy() { std::puts("destroyed"); }
};

__attribute__((noinline)) static void run(int seed) {
    try {
        step(2);
    } catch (int thrown) {
        const int kept = seed * 100 + thrown;
        if (setjmp(target) == 0) {
            Noisy noisy;
            step(0);
            step(1);
        }
        std::printf("%d\n", kept);
    }
}

int main(int argc, char **) { run(argc); }
