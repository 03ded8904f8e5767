/* Functions that call nothing, and so keep their frames below the stack pointer, while their loops
   take signals. The exit status has a bit for each frame that was overwritten. */
#define LEAF __attribute__((noinline)) static int

#define FILL(bytes, size) for (int i = 0; i < (size); i++) ((volatile char *)(bytes))[i] = (char)i
#define CHECK(bytes, size) for (int i = 0; i < (size); i++) if (((volatile char *)(bytes))[i] != (char)i) return 1
#define USE(bytes, size) FILL(bytes, size); CHECK(bytes, size)

static volatile int large = 300;

LEAF fixed(void) {
    char bytes[112];
    USE(bytes, 112);
    return 0;
}

LEAF with_alloca(int size) {
    char *bytes = __builtin_alloca(size);
    USE(bytes, size);
    return 0;
}

LEAF with_alloca_in_loop(int size) {
    char *blocks[3];
    for (int block = 0; block < 3; block++) {
        blocks[block] = __builtin_alloca(size);
        FILL(blocks[block], size);
    }
    for (int block = 0; block < 3; block++) CHECK(blocks[block], size);
    return 0;
}

LEAF with_constant_alloca_in_loop(int count) {
    char *blocks[8];
    for (int block = 0; block < count; block++) {
        blocks[block] = __builtin_alloca(64);
        FILL(blocks[block], 64);
    }
    for (int block = 0; block < count; block++) CHECK(blocks[block], 64);
    return 0;
}

LEAF with_variable_array(int size) {
    for (int round = 1; round < 4; round++) {
        char bytes[size * round];
        USE(bytes, size * round);
    }
    return 0;
}

LEAF realigned(void) {
    _Alignas(128) char bytes[64];
    USE(bytes, 64);
    return 0;
}

LEAF large_with_alloca(int size) {
    char frame[200], *bytes = __builtin_alloca(size);
    FILL(frame, 200);
    USE(bytes, size);
    CHECK(frame, 200);
    return 0;
}

int main(void) {
    return fixed() | with_alloca(large) << 1 | with_alloca_in_loop(large) << 2 |
           with_constant_alloca_in_loop(large / 40) << 3 | with_variable_array(large) << 4 | realigned() << 5 |
           large_with_alloca(large) << 6;
}
