/* Mappings and System V segments. */
#include "check.h"

#include <sys/mman.h>
#include <sys/shm.h>

enum { PAGE = 4096 };

static void ordinary_flags(void) {
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    memset(pages, 1, 3 * PAGE);
    CHECK(madvise(pages + PAGE, PAGE, MADV_DONTNEED) == 0 && pages[PAGE - 1] == 1 && pages[PAGE] == 0 && pages[2 * PAGE] == 1);
    CHECK(munmap(pages + 2 * PAGE, PAGE) == 0);
    FAILS_WITH(ENOMEM, msync(pages, 3 * PAGE, MS_SYNC));
    pages = mremap(pages, PAGE, 100 * PAGE, MREMAP_MAYMOVE);
    CHECK(pages[0] == 1 && pages[99 * PAGE] == 0);
    FAILS_WITH(EINVAL, mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    FAILS_WITH(EBADF, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 900, 0));
    FAILS_WITH(ENOMEM, mmap(NULL, SIZE_MAX - 100, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void shared_file(void) {
    char text[5] = "";
    write_file("mapped", "abcd", 0600);
    int file = open("mapped", O_RDWR);
    char *bytes = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    bytes[1] = 'X';
    CHECK(msync(bytes, 4, MS_SYNC) == 0 && read(file, text, 4) == 4 && strcmp(text, "aXcd") == 0);
}

static void large_blocks_grow(void) {
    char *block = NULL;
    for (size_t size = 1 << 16; size <= 1 << 25; size *= 2) {
        block = realloc(block, size);
        CHECK(size == 1 << 16 || block[size / 2 - 1] == 7);
        block[size - 1] = 7;
    }
    free(block);
}

/* Changes every other page until the mappings run out, which they may not where the kernel allows more. */
static void exhaust_mappings(int (*change)(void *page)) {
    enum { PAGES = 80000 };
    char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t changed = 0;
    while (changed < PAGES / 2 && change(pages + 2 * changed * PAGE) == 0) changed++;
    CHECK(changed == PAGES / 2 || (changed > 25000 && errno == ENOMEM));
    CHECK(munmap(pages, PAGES * PAGE) == 0);
    pages = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && munmap(pages, PAGE) == 0);
}

static int unmap_page(void *page) { return munmap(page, PAGE); }

static int protect_page(void *page) { return mprotect(page, PAGE, PROT_READ); }

static void too_many_mappings(void) {
    exhaust_mappings(unmap_page);
    exhaust_mappings(protect_page);
}

static volatile int *in_segment;

static void write_segment(void) { *in_segment = 42; }

static void segment_survives_fork(void) {
    struct shmid_ds status;
    int segment = shmget(IPC_PRIVATE, 10000, IPC_CREAT | 0600);
    in_segment = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && in_child(write_segment) == 0 && *in_segment == 42);
    CHECK(shmctl(segment, IPC_STAT, &status) == 0 && status.shm_nattch == 1 && status.shm_segsz >= 10000 && status.shm_cpid == getpid());
    CHECK(shmdt((void *)in_segment) == 0);
}

int main(void) {
    RUN(ordinary_flags);
    RUN(shared_file);
    RUN(large_blocks_grow);
    RUN(too_many_mappings);
    RUN(segment_survives_fork);
}
