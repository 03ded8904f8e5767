// What C++ defines in every module exists once, and the program's operator new serves libc++ too.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <typeinfo>

inline int &counter() { static int count; return count; }
inline int variable;
inline thread_local int of_thread;
inline int constructed = std::printf("constructed once\n");
template <class T> struct Holder { static int member; };
template <class T> int Holder<T>::member;
struct Shape { virtual ~Shape() = default; };

static int allocations;

void *operator new(std::size_t size) {
    allocations++;
    return std::malloc(size);
}

void operator delete(void *block) noexcept { std::free(block); }

void bump();
const std::type_info &type_in_library();
int &(*address_of_counter())();
std::string make_long_string();

int main() {
    counter()++, variable++, of_thread++, Holder<int>::member++;
    bump();
    std::printf("%d %d %d %d\n", counter(), variable, of_thread, Holder<int>::member);
    std::printf("%d %d\n", &type_in_library() == &typeid(Shape), address_of_counter() == counter);
    int before = allocations;
    std::string text = make_long_string();
    std::printf("%d\n", allocations - before);
}
