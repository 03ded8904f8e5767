// Templates, virtual calls and cleanups, without the C++ runtime.
extern "C" int printf(const char *, ...);
extern "C" void *__cxa_begin_catch(void *) noexcept { __builtin_trap(); }
namespace std {
[[noreturn]] void terminate() noexcept { __builtin_trap(); }
}

struct Shape {
    virtual long long area(int) const { return 0; }
};

template <int Sides> struct Polygon final : Shape {
    int edge;
    explicit Polygon(int edge) : edge(edge) {}
    long long area(int scale) const override {
        long long total = 0;
        for (int side = 0; side < Sides * scale; side++) total += printf("%d", edge * side) ^ side;
        return total * edge;
    }
};

struct Trace {
    int depth;
    ~Trace() { printf("leaving %d\n", depth * 3); }
};

template <class Visit> __attribute__((noinline)) long long repeat(int count, Visit visit) {
    long long total = 0;
    for (int i = 0; i < count; i++) {
        Trace trace{i ^ count};
        total += visit(i) * (i >> 1);
    }
    return total;
}

int main(int argc, char **) {
    Polygon<3> triangle(argc * 5);
    Polygon<4> square(argc ^ 9);
    const Shape *volatile shapes[] = {&triangle, &square};
    Trace trace{argc};
    long long all = repeat(argc * 7, [&](int i) { return shapes[i % 2]->area(i); });
    return all * repeat(argc, [&](int i) { return square.area(i * i); }) > 100;
}
