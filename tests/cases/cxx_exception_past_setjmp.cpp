// Half a million exceptions leave a function that called setjmp, and nothing is used up.
#include <malloc.h>

#include <csetjmp>
#include <cstdio>

__attribute__((noinline)) static void fail(int value) { throw value; }

__attribute__((noinline)) static void guarded(int value) {
    std::jmp_buf env;
    if (setjmp(env) == 0) fail(value);
}

int main() {
    std::puts("start");
    size_t before = mallinfo2().uordblks;
    unsigned sum = 0;
    for (int i = 0; i < 500000; i++) {
        try { guarded(i); } catch (int n) { sum += n; }
    }
    std::printf("sum %u, heap growth under 64 KiB: %s\n", sum, mallinfo2().uordblks < before + 65536 ? "yes" : "no");
}
