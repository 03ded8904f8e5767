/* The type of the generated coroutines. Each hands over to the one that awaits it. */
#include <coroutine>
#include <exception>

static std::coroutine_handle<> paused;

struct Pause {
    unsigned value;
    bool await_ready() const { return value % 3 == 0; }
    void await_suspend(std::coroutine_handle<> coroutine) const { paused = coroutine; }
    unsigned await_resume() const { return step(value); }
};

struct Task {
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;

    struct HandOver {
        bool await_ready() const noexcept { return false; }
        std::coroutine_handle<> await_suspend(Handle done) const noexcept { return done.promise().waiter; }
        void await_resume() const noexcept {}
    };

    struct promise_type {
        unsigned result = 0;
        std::exception_ptr failure;
        std::coroutine_handle<> waiter = std::noop_coroutine();

        Task get_return_object() { return Task(Handle::from_promise(*this)); }
        std::suspend_always initial_suspend() { return {}; }
        HandOver final_suspend() noexcept { return {}; }
        void return_value(unsigned value) { result = value; }
        void unhandled_exception() { failure = std::current_exception(); }
    };

    Handle coroutine;

    explicit Task(Handle coroutine) : coroutine(coroutine) {}
    Task(const Task &) = delete;
    ~Task() { coroutine.destroy(); }

    bool await_ready() const { return false; }
    Handle await_suspend(std::coroutine_handle<> waiter) const {
        coroutine.promise().waiter = waiter;
        return coroutine;
    }
    unsigned await_resume() const {
        if (coroutine.promise().failure) std::rethrow_exception(coroutine.promise().failure);
        return coroutine.promise().result;
    }

    /* Runs the coroutine to its end, or leaves it paused when the fuel is gone. */
    __attribute__((noinline)) unsigned finish() const {
        coroutine.resume();
        while (!coroutine.done() && has_fuel()) paused.resume();
        return await_resume();
    }
};
