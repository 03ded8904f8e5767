// Entries of .init_array and .fini_array take their turn among the constructors and destructors of objects.
#include <cstdio>
#include <stdexcept>

struct Noisy {
    const char *name;
    Noisy(const char *name) : name(name) { std::printf("construct %s\n", name); }
    ~Noisy() { std::printf("destroy %s\n", name); }
};

Noisy plain("plain");
[[gnu::init_priority(200)]] Noisy early("early");

namespace {

void between(int argc, char **) {
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        std::printf("between: %s with %d argument\n", error.what(), argc);
    }
}

void finish() { std::puts("finish"); }

[[gnu::used, gnu::section(".init_array.00300")]] auto start_entry = between;
[[gnu::used, gnu::section(".fini_array.00150")]] auto end_entry = finish;

} // namespace

int main() { std::puts("main"); }
