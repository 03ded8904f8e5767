/* Plain loops over arrays: a product of matrices, a stencil, and a conversion of samples. */
#include <stdio.h>

enum { SIDE = 320, SAMPLES = 1 << 16 };

static float a[SIDE][SIDE], b[SIDE][SIDE], product[SIDE][SIDE];
static int grid[SIDE][SIDE], next[SIDE][SIDE];
static float wave[SAMPLES];
static short samples[SAMPLES];

static void multiply(void) {
    for (int row = 0; row < SIDE; row++) {
        for (int step = 0; step < SIDE; step++) {
            for (int column = 0; column < SIDE; column++) product[row][column] += a[row][step] * b[step][column];
        }
    }
}

static void blur(int to[SIDE][SIDE], int from[SIDE][SIDE]) {
    for (int y = 1; y < SIDE - 1; y++) {
        for (int x = 1; x < SIDE - 1; x++) {
            to[y][x] = (4 * from[y][x] + from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) >> 3;
        }
    }
}

static unsigned convert(float gain) {
    unsigned sum = 0;
    for (int index = 0; index < SAMPLES; index++) samples[index] = (int)(wave[index] * gain);
    for (int index = 0; index < SAMPLES; index++) sum += samples[index];
    return sum;
}

int main(void) {
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) a[y][x] = (x + y) % 7, b[y][x] = x * y % 5, grid[y][x] = x * y;
    }
    for (int index = 0; index < SAMPLES; index++) wave[index] = index % 200 - 100;

    unsigned sum = 0;
    for (int round = 0; round < 50; round++) multiply();
    for (int round = 0; round < 2000; round++) blur(next, grid), blur(grid, next);
    for (int round = 0; round < 10000; round++) sum += convert(round % 100 * 0.5f);
    printf("%.0f %d %u\n", product[17][33], grid[100][100], sum);
}
