// Coroutines catch in a loop what those that they await throw, and hand over without using up the stack. Flags: -std=c++20 -foptimize-sibling-calls
#include <coroutine>
#include <cstdio>
#include <exception>

struct Task {
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;

    struct HandOver {
        bool await_ready() noexcept { return false; }
        std::coroutine_handle<> await_suspend(Handle done) noexcept { return done.promise().waiter; }
        void await_resume() noexcept {}
    };

    struct promise_type {
        int result = 0;
        std::exception_ptr failure;
        std::coroutine_handle<> waiter = std::noop_coroutine();

        Task get_return_object() { return {Handle::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        HandOver final_suspend() noexcept { return {}; }
        void return_value(int value) { result = value; }
        void unhandled_exception() { failure = std::current_exception(); }
    };

    Handle coroutine;

    ~Task() { coroutine.destroy(); }
    bool await_ready() { return false; }
    Handle await_suspend(std::coroutine_handle<> waiter) {
        coroutine.promise().waiter = waiter;
        return coroutine;
    }
    int await_resume() {
        if (coroutine.promise().failure) std::rethrow_exception(coroutine.promise().failure);
        return coroutine.promise().result;
    }
    int finish() {
        coroutine.resume();
        return await_resume();
    }
};

struct Noisy {
    const char *name;
    ~Noisy() { std::printf("leaving %s\n", name); }
};

Task leaf(int number) {
    if (number % 3 == 0) throw number;
    co_return number * 7;
}

Task middle(int number) {
    Noisy noisy{"middle"};
    int result = co_await leaf(number);
    co_return result + 1;
}

Task catch_in_a_loop() {
    int sum = 0;
    for (int i = 0; i < 4; i++) {
        try {
            sum += co_await middle(i);
        } catch (int thrown) {
            std::printf("caught %d\n", thrown);
        }
    }
    co_return sum;
}

Task await_many() {
    int sum = 0;
    for (int i = 0; i < 200000; i++) sum += co_await leaf(1);
    co_return sum;
}

int main() {
    std::printf("%d\n", catch_in_a_loop().finish());
    std::printf("%d\n", await_many().finish());
}
