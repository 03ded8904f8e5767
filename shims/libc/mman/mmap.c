#include "each_width.h"
#include "memory.h"

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    return address_with_errno(map_memory(address, size, protection, flags, fd, offset));
}
