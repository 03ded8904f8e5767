/* Small blocks that a thread has freed wait here for its next malloc. They stay glibc's, which does
   all the rest. Its own cache sits inside two large functions, whose entry alone costs more than this. */
#include "memory.h"

#include <stdlib.h>

void *glibc_malloc(size_t size) ORIGINAL(malloc);
void glibc_free(void *block) ORIGINAL(free);
_Noreturn void __libc_fatal(const char *message);

/* glibc keeps a block's size, itself included, in the word before it, with flags in the low bits. */
enum { HEADER = sizeof(size_t), GRAIN = 16 };
enum { CLASSES = 66, MOST_IN_CLASS = 32 };

struct cached {
    struct cached *next;
    /* Marks the block as cached, to notice a second free. */
    void *mark;
};

static _Thread_local struct size_class {
    struct cached *first;
    unsigned count;
} classes[CLASSES];

void *malloc(size_t size) {
    if (size > (CLASSES - 1) * GRAIN - HEADER) return glibc_malloc(size);
    struct size_class *class = &classes[(size + HEADER + GRAIN - 1) / GRAIN];
    struct cached *block = class->first;
    if (!block) return glibc_malloc(size);
    class->first = block->next;
    class->count--;
    block->mark = NULL;
    return block;
}

/* The mark may be there by chance. */
__attribute__((noinline, cold)) static void free_marked(struct size_class *class, struct cached *block) {
    for (struct cached *other = class->first; other; other = other->next) {
        if (other == block) __libc_fatal("free(): double free detected\n");
    }
    glibc_free(block);
}

void free(void *pointer) {
    if (!pointer) return;
    struct cached *block = pointer;
    size_t index = ((size_t *)block)[-1] / GRAIN;
    /* glibc says what is wrong with a pointer that cannot be a block. */
    if (index - 1 >= CLASSES - 1 || (uintptr_t)block % GRAIN != 0) return glibc_free(block);
    struct size_class *class = &classes[index];
    if (block->mark == class) return free_marked(class, block);
    if (class->count >= MOST_IN_CLASS) return glibc_free(block);
    *block = (struct cached){class->first, class};
    class->first = block;
    class->count++;
}

void release_cached_blocks(void) {
    for (struct size_class *class = classes; class < classes + CLASSES; class++) {
        while (class->first) {
            struct cached *block = class->first;
            class->first = block->next;
            glibc_free(block);
        }
        /* What the thread still frees goes straight to glibc. */
        class->count = MOST_IN_CLASS;
    }
}
