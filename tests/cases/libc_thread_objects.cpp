// C++ on threads: destructors at every kind of end, timed waits, and guarded statics.
#include "check.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string>
#include <thread>

using namespace std::chrono_literals;

static std::string order;

struct Noted {
    const char *letter;
    ~Noted() { order += letter; }
};

static void *end_early(void *how) {
    thread_local Noted local{"t"};
    Noted outer{"o"};
    pthread_cleanup_push([](void *) { order += "c"; }, nullptr);
    try {
        Noted inner{"i"};
        if (how) pthread_exit(how);
        pthread_cancel(pthread_self());
        pause();
    } catch (...) {
        order += "r";
        throw;
    }
    pthread_cleanup_pop(0);
    return nullptr;
}

static void exit_and_cancel_run_destructors() {
    CHECK(in_thread(end_early, &order) == &order && order == "ircot");
    order.clear();
    CHECK(in_thread(end_early, nullptr) == PTHREAD_CANCELED && order == "ircot");
}

static void throw_from_thread() {
    close(STDERR_FILENO);
    in_thread([](void *) -> void * { throw 1; }, nullptr);
}

static void uncaught_exception_ends_the_process() { CHECK(died_of(in_child(throw_from_thread)) == SIGABRT); }

static void timed_waits() {
    std::mutex mutex;
    std::condition_variable never;
    std::unique_lock<std::mutex> lock(mutex);
    long long start = now_ms();
    CHECK(!never.wait_for(lock, 30ms, [] { return false; }) && now_ms() - start >= 30);

    std::promise<int> promise;
    auto answer = std::async(std::launch::async, [&] { return promise.get_future().get() + 1; });
    CHECK(answer.wait_for(10ms) == std::future_status::timeout);
    promise.set_value(41);
    CHECK(answer.get() == 42);
}

static void statics_are_initialised_once() {
    static std::atomic<int> runs;
    std::thread threads[4];
    for (auto &thread : threads) {
        thread = std::thread([] {
            static int value = (std::this_thread::sleep_for(20ms), ++runs);
            CHECK(value == 1);
        });
    }
    for (auto &thread : threads) thread.join();
}

int main() {
    RUN(uncaught_exception_ends_the_process);
    RUN(exit_and_cancel_run_destructors);
    RUN(timed_waits);
    RUN(statics_are_initialised_once);
}
