#include <cstdio>

#define VISIBILITY(kind) __attribute__((visibility(#kind)))

int open_to_all() { return 1; }
VISIBILITY(protected) int by_attribute() { return 1; }
VISIBILITY(protected) int variable = 1;
[[gnu::visibility("protected")]] int only_in_library() { return 1; }

#pragma GCC visibility push(protected)
int by_pragma() { return 1; }
#pragma GCC visibility pop

struct VISIBILITY(protected) Whole {
    static int member();
};
int Whole::member() { return 1; }

void report() {
    int (*volatile pointer)() = by_attribute;
    std::printf("default %d\n", open_to_all());
    std::printf("protected %d %d %d %d %d\n", by_attribute(), pointer(), variable, by_pragma(), Whole::member());
}
