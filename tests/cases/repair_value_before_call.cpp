// A value that is computed before a call reaches the handler, although the other path copies it.
#include <cstdio>

__attribute__((noinline)) unsigned step(unsigned value) {
    if (value == 1) throw value;
    return value;
}

__attribute__((noinline)) unsigned run(unsigned x, unsigned y) {
    const unsigned early = x * 5 + y;
    unsigned result = y;
    try {
        step(x);
        result = early;
    } catch (...) {
        result += step(early);
    }
    return step(result) + early;
}

int main(int argc, char **) { std::printf("%u\n", run(argc, argc + 99)); }
