// An executable starts with a C++ library, which shares its streams and throws to it.
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <vector>

void describe(std::ostream &out, const std::vector<int> &values);

int main() {
    std::ostringstream text;
    try {
        describe(text, {1, 2});
    } catch (const std::out_of_range &) { std::cout << text.str() << "caught" << std::endl; }
}
