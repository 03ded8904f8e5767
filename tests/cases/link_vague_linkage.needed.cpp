#include <cstdio>
#include <string>
#include <typeinfo>

inline int &counter() { static int count; return count; }
inline int variable;
inline thread_local int of_thread;
inline int constructed = std::printf("constructed once\n");
template <class T> struct Holder { static int member; };
template <class T> int Holder<T>::member;
struct Shape { virtual ~Shape() = default; };

void bump() { counter()++, variable++, of_thread++, Holder<int>::member++; }
const std::type_info &type_in_library() { return typeid(Shape); }
int &(*address_of_counter())() { return counter; }
std::string make_long_string() { return std::string(100, 'x'); }
