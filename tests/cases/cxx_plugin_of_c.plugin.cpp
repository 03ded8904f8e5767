#include <stdexcept>
#include <string>

extern "C" int parse(const char *text) {
    try { return std::stoi(text); } catch (const std::invalid_argument &) { return -1; }
}
