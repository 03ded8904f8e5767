// An exception keeps its identity while destructors on its way throw and catch others, and while
// earlier exceptions are kept, so that each has a new address.
#include <cstdio>
#include <exception>
#include <vector>

static long caught_inside;

struct ThrowsInside {
    int depth;
    ~ThrowsInside();
};

__attribute__((noinline)) static void throw_past_cleanup(int value, int depth) {
    ThrowsInside guard{depth};
    throw value;
}

ThrowsInside::~ThrowsInside() {
    if (depth == 0) return;
    try {
        throw_past_cleanup(depth, depth - 1);
    } catch (int value) {
        caught_inside += value;
    }
}

int main() {
    std::vector<std::exception_ptr> kept;
    long caught = 0;
    for (int round = 0; round < 1000; round++) {
        try {
            throw_past_cleanup(round, 3);
        } catch (int value) {
            caught += value;
            kept.push_back(std::current_exception());
        }
    }
    std::printf("%ld %ld\n", caught, caught_inside);
}
