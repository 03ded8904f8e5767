// Threads start inside a catch handler and inside a destructor during unwinding, and throw themselves.
#include <cstdio>
#include <thread>

static void run_thread(int value) {
    std::thread([value] {
        try { throw value; } catch (int n) { std::printf("thread caught %d\n", n); }
    }).join();
    // On Lind, join returns while the thread is still leaving a stack that the next one would reuse.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

struct Starter {
    ~Starter() { run_thread(1); }
};

int main() {
    try {
        try {
            Starter starter;
            throw 10;
        } catch (...) {
            run_thread(2);
            throw;
        }
    } catch (int n) { std::printf("main caught %d\n", n); }
}
