#include <iostream>
#include <vector>

static struct Greeter {
    Greeter() { std::cout << "library ready" << std::endl; }
} greeter;

void describe(std::ostream &out, const std::vector<int> &values) {
    for (size_t i = 0;; i++) out << values.at(i) * 1.5 << ' ';
}
