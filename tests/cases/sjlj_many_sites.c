/* Each of 48 setjmp calls in one function is found again, and a copy of a buffer is as good as it. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static jmp_buf buffers[48], copy;
static int armed, landed;
static unsigned order;

#define ARM(n) \
    if (setjmp(buffers[n])) { order = order * 31 + (n); landed++; goto next; } \
    armed++;
#define ARM4(n) ARM(n) ARM(n + 1) ARM(n + 2) ARM(n + 3)
#define ARM16(n) ARM4(n) ARM4(n + 4) ARM4(n + 8) ARM4(n + 12)

int main(void) {
    ARM16(0) ARM16(16) ARM16(32)
next:
    if (landed < 48) {
        memcpy(copy, buffers[landed * 7 % 48], sizeof copy);
        longjmp(copy, 1);
    }
    printf("armed %d landed %d order %u\n", armed, landed, order);
    return 0;
}
