/* sigsetjmp and setjmp evaluate each argument once. */
#include <setjmp.h>
#include <stdio.h>

static sigjmp_buf buffers[3];
static int buffer_calls, mask_calls;

static sigjmp_buf *next_buffer(void) { return &buffers[buffer_calls++]; }
static int wants_mask(void) { return ++mask_calls; }

int main(void) {
    if (sigsetjmp(*next_buffer(), wants_mask()) == 0) siglongjmp(buffers[0], 1);
    if (setjmp(*next_buffer()) == 0) longjmp(buffers[1], 1);
    printf("buffer %d mask %d\n", buffer_calls, mask_calls);
    return 0;
}
