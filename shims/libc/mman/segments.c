/* System V shared memory. */
#include "memory.h"

#include <sys/shm.h>

#include "paths.h"

struct attachment {
    char *address;
    size_t size;
    int segment, flags;
};

/* Under memory_lock. */
static struct attachment attachments[256];
static size_t attachment_count;

/* The host creates a file in its own working directory, which any process may have left in a place
   where that fails, and aborts if it does. */
int create_host_segment(int key, size_t size, int flags) {
    char directory[PATH_MAX];
    int error = MINIMUM(host(HOST_GETCWD, host_address(directory), sizeof directory), 0);
    if (error) return error;
    const char *place = host(HOST_ACCESS, host_address("/tmp"), W_OK) == 0 ? "/tmp" : "/";
    if (host(HOST_ACCESS, host_address(place), W_OK) != 0) return -ENOSPC;
    defer_signals();
    host(HOST_CHDIR, host_address(place));
    int segment = host(HOST_SHMGET, key, size, flags);
    host(HOST_CHDIR, host_address(directory));
    allow_signals();
    return segment;
}

static int get_segment(key_t key, size_t size, int flags) {
    /* The host aborts at IPC_PRIVATE, so such a segment gets a key that nobody will ask for. */
    enum { PRIVATE_MARK = 0x6d000000, RANDOM_BITS = 0x00ffffff };
    while (key == IPC_PRIVATE) {
        int random = 0;
        host(HOST_GETRANDOM, host_address(&random), sizeof random, 0);
        int segment = create_host_segment(PRIVATE_MARK | (random & RANDOM_BITS), size, flags | IPC_CREAT | IPC_EXCL);
        if (segment != -EEXIST) return segment;
    }
    int segment = flags & IPC_CREAT ? create_host_segment(key, size, flags) : host(HOST_SHMGET, key, size, flags);
    struct host_segment status;
    if (segment >= 0 && host(HOST_SHMCTL, segment, IPC_STAT, host_address(&status)) == 0 && size > status.size) return -EINVAL;
    return segment;
}

int shmget(key_t key, size_t size, int flags) { return with_errno(get_segment(key, size, flags)); }

/* The host puts a segment one page below the top of the first gap from the given address on. A
   mapping two pages past the segment's end makes that exactly the place that we want, now and in a
   child of fork. */
static int attach_at(const struct attachment *attachment) {
    host(HOST_MUNMAP, host_address(attachment->address), attachment->size + PAGE);
    return host(HOST_SHMAT, attachment->segment, (uintptr_t)attachment->address, attachment->flags);
}

static int attach(int segment, const void *wanted, int flags) {
    struct host_segment status;
    if (host(HOST_SHMCTL, segment, IPC_STAT, host_address(&status)) != 0) return -EINVAL;
    if (attachment_count == COUNT_OF(attachments)) return -EMFILE;
    if (flags & SHM_RND) wanted = __builtin_align_down(wanted, PAGE);

    int start = host(HOST_MMAP, (uintptr_t)wanted, status.size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_host_error(start)) return wanted ? -EINVAL : start;
    if (wanted && (void *)start != wanted) {
        host(HOST_MUNMAP, host_address((void *)start), status.size + 2 * PAGE);
        return -EINVAL;
    }
    struct attachment attachment = {(char *)start, status.size, segment, flags & SHM_RDONLY};
    start = attach_at(&attachment);
    if (!is_host_error(start)) attachments[attachment_count++] = attachment;
    return start;
}

void *shmat(int segment, const void *wanted, int flags) {
    acquire(&memory_lock);
    int start = attach(segment, wanted, flags);
    release(&memory_lock);
    return address_with_errno(start);
}

int shmdt(const void *address) {
    acquire(&memory_lock);
    size_t index = 0;
    while (index < attachment_count && attachments[index].address != address) index++;
    int error = index < attachment_count ? host(HOST_SHMDT, host_address(address)) : -EINVAL;
    if (!error) {
        host(HOST_MUNMAP, host_address(address) + attachments[index].size + PAGE, PAGE);
        attachments[index] = attachments[--attachment_count];
    }
    release(&memory_lock);
    return with_errno(error);
}

bool has_segments(void) { return attachment_count > 0; }

/* The host gives a child of fork a private copy of each segment. */
void reattach_segments(void) {
    for (size_t index = 0; index < attachment_count; index++) attach_at(&attachments[index]);
}

/* The host counts an attachment until it is detached, even if its process has ended. */
void detach_segments(void) {
    for (; attachment_count > 0; attachment_count--) host(HOST_SHMDT, host_address(attachments[attachment_count - 1].address));
}
