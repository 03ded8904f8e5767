// Throws out of the scopes of VLAs take no more and more stack, and spare the blocks that are still in use.
#include <alloca.h>
#include <cstdio>
#include <cstring>

enum { ROUNDS = 20000 };

__attribute__((noinline)) static void fill(char *bytes, int count, int value, bool throws) {
    std::memset(bytes, value, count);
    asm volatile("" : : "r"(bytes) : "memory");
    if (throws) throw value;
}

// No path frees the array.
static int always_throws(int size) {
    int caught = 0;
    for (int round = 0; round < ROUNDS; round++) {
        try {
            char array[size + round / 10];
            fill(array, sizeof array, 1, false);
            throw 1;
        } catch (int one) {
            caught += one;
        }
    }
    return caught;
}

// Small arrays are left behind, and large ones are freed.
static int takes_turns(int size) {
    int intact = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char outer[size + round % 5 * 100];
        fill(outer, sizeof outer, 7, false);
        for (int turn = 0; turn < 4; turn++) {
            try {
                char first[size << turn % 2], second[size];
                fill(first, sizeof first, 2, false);
                fill(second, sizeof second, 3, turn % 2 == 0);
            } catch (int) {
                struct { char tag; int number; } in_handler[size];
                fill(&in_handler->tag, sizeof in_handler, 4, false);
            }
        }
        intact += outer[0] == 7 && outer[sizeof outer - 1] == 7;
    }
    return intact;
}

static int keeps_blocks_from_alloca(int size) {
    char *blocks[10];
    for (int round = 0; round < 10; round++) {
        blocks[round] = static_cast<char *>(alloca(size));
        fill(blocks[round], size, round, false);
        try {
            char array[size * (round + 1)];
            fill(array, sizeof array, 99, true);
        } catch (int) {
        }
    }
    int sum = 0;
    for (char *block : blocks) sum += block[0] + block[size - 1];
    return sum;
}

int main(int count, char **) {
    const int size = 1000 * count;
    std::printf("%d %d %d\n", always_throws(size), takes_turns(size), keeps_blocks_from_alloca(size));
}
