// longjmp runs no destructor, in other frames or in the one that called setjmp.
#include <csetjmp>
#include <cstdio>

static std::jmp_buf env;
static volatile int seed = 6;

struct Loud {
    const char *name;
    ~Loud() { std::printf("destroyed %s\n", name); }
};

static void jump() { std::longjmp(env, 1); }
static void (*volatile callback)() = jump;

__attribute__((noinline)) static void middle() {
    Loud skipped{"middle"};
    callback();
}

int main() {
    Loud kept{"outer"};
    int product = seed * 7;
    if (setjmp(env) == 0) {
        Loud skipped{"inner"};
        middle();
    }
    std::printf("landed %d\n", product);
}
