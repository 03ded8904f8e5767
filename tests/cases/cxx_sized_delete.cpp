// A replaced operator delete that takes the size is the one that gets called.
#include <cstdio>
#include <cstdlib>

void *operator new(std::size_t size) { return std::malloc(size); }
void operator delete(void *block) noexcept { std::free(block); }
void operator delete(void *block, std::size_t size) noexcept {
    std::printf("%zu\n", size);
    std::free(block);
}

struct Three {
    int numbers[3];
};

int main() {
    Three *volatile three = new Three;
    delete three;
}
