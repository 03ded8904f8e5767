#include <cstdio>

extern "C" void throw_one() { throw 1; }

extern "C" void catch_from(void (*action)()) {
    try {
        action();
    } catch (int thrown) {
        std::printf("caught %d\n", thrown);
    }
}
