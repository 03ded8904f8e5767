// A local keeps its value from one handler into the handler of a try inside it.
#include <cstdio>

int calls;

__attribute__((noinline)) int step() {
    if (++calls > 1) throw 1;
    return 10;
}

__attribute__((noinline)) int run(int sum) {
    try {
        sum += step();
        step();
    } catch (int) {
        try {
            sum += step();
            step();
        } catch (int) {
        }
    }
    return sum;
}

int main(int argc, char **) { std::printf("%d\n", run(argc)); }
