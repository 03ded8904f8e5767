// A library's own references to its protected symbols stay inside it, although the program has the same names.
#include <cstdio>

int open_to_all() { return 2; }
int by_attribute() { return 2; }
int by_pragma() { return 2; }
int variable = 2;

struct Whole {
    static int member();
};
int Whole::member() { return 2; }

int only_in_library();
void report();

int main() {
    report();
    std::printf("exported %d\n", only_in_library());
}
