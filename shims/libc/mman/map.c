/* mmap and its family. The host aborts at a flag that it does not know. */
#include "memory.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptors.h"
#include "processes.h"

library_lock memory_lock;

/* Hints that a mapping is right without. */
enum { HINTS = MAP_NORESERVE | MAP_STACK | MAP_NONBLOCK | MAP_DENYWRITE | MAP_EXECUTABLE | MAP_32BIT | MAP_GROWSDOWN };

static bool fits_memory(const void *address, size_t size) { return (uintptr_t)address + round_to_pages(size) <= 1ULL << 32; }

static bool is_page_start(const void *address) { return (uintptr_t)address % PAGE == 0; }

static uint32_t first_page(const void *address) { return (uintptr_t)address / PAGE; }

static uint32_t end_page(const void *address, size_t size) { return first_page(address) + round_to_pages(size) / PAGE; }

/* No memory can be executed, but what could be must be readable. */
static int host_protection(int protection) { return protection & PROT_EXEC ? (protection & ~PROT_EXEC) | PROT_READ : protection; }

extern char *__curbrk;
static char *heap_start;

static bool is_within_limits(uint64_t growth) {
    uint64_t limit = MINIMUM(current_limit(RLIMIT_AS), current_limit(RLIMIT_DATA));
    return mapped_bytes() + (heap_start ? __curbrk - heap_start : 0) + growth <= limit;
}

/* With memory_lock. */
static bool reserve_change(bool adds_mapping) { return reserve_regions() && (reserve_kernel_mappings() || !adds_mapping); }

/* With memory_lock. */
static int map_region(void *address, size_t size, int flags, int64_t offset, struct region region) {
    if (!reserve_change(true) || (!(flags & MAP_FIXED) && !is_within_limits(size))) return -ENOMEM;
    /* The host takes a hint for a lower bound, and would hardly ever choose it. */
    uintptr_t wanted = flags & MAP_FIXED ? (uintptr_t)address : 0;
    int start = host(HOST_MMAP, wanted, size, host_protection(region.protection), flags, region.fd, offset);
    if (is_host_error(start)) return start;
    region.first_page = first_page((void *)start);
    region.end_page = end_page((void *)start, size);
    add_region(region);
    return start;
}

int map_memory(void *address, size_t size, int protection, int flags, int fd, int64_t offset) {
    if ((flags & MAP_TYPE) == MAP_SHARED_VALIDATE && !(flags & MAP_ANONYMOUS)) flags &= ~MAP_PRIVATE;
    flags &= ~HINTS;
    if (flags & MAP_LOCKED) return -EAGAIN;
    /* The host cannot say whether an address is free. */
    if (flags & MAP_FIXED_NOREPLACE) return -EEXIST;
    if (size == 0 || (flags & ~(MAP_SHARED | MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_POPULATE))) return -EINVAL;
    if (protection & ~(PROT_READ | PROT_WRITE | PROT_EXEC)) return -EINVAL;
    if (!fits_memory(flags & MAP_FIXED ? address : (void *)PAGE, size)) return -ENOMEM;
    if ((flags & MAP_FIXED) && !address) return -EPERM;

    struct stat status = {0};
    int error = flags & MAP_ANONYMOUS ? 0 : status_of(fd, &status);
    if (error) return error;
    bool is_private_anonymous = (flags & MAP_ANONYMOUS) && (flags & MAP_PRIVATE);
    struct region region = {0, 0, protection, is_private_anonymous, flags & MAP_ANONYMOUS ? -1 : fd, inode_of(&status)};
    acquire(&memory_lock);
    int start = map_region(address, size, flags, offset, region);
    release(&memory_lock);
    return start;
}

void *allocate_pages(size_t size) {
    int start = map_memory(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return is_host_error(start) ? NULL : (void *)start;
}

int unmap_memory(void *address, size_t size) {
    if (!address || !is_page_start(address) || size == 0 || !fits_memory(address, size)) return -EINVAL;
    acquire(&memory_lock);
    bool splits = is_inside_mapping(first_page(address)) && is_inside_mapping(end_page(address, size));
    int error = reserve_change(splits) ? host(HOST_MUNMAP, host_address(address), size) : -ENOMEM;
    if (!error) remove_regions(first_page(address), end_page(address, size));
    release(&memory_lock);
    return error;
}

int protect_memory(void *address, size_t size, int protection) {
    if (!is_page_start(address)) return -EINVAL;
    if (!address || !fits_memory(address, size)) return -ENOMEM;
    acquire(&memory_lock);
    bool splits = is_inside_mapping(first_page(address)) || is_inside_mapping(end_page(address, size));
    int error = reserve_change(splits) ? host(HOST_MPROTECT, host_address(address), size, host_protection(protection)) : -ENOMEM;
    if (!error) protect_regions(first_page(address), end_page(address, size), protection);
    release(&memory_lock);
    return error;
}

/* From runtime/grate_stacks.c, in a static program. */
bool __lind_cc_is_grate(void) __attribute__((weak, visibility("hidden")));

bool is_grate(void) { return __lind_cc_is_grate && __lind_cc_is_grate(); }

void protect_null_page(void) {
    /* The host runs a grate's handlers with their thread-local storage at address zero. */
    if (is_grate()) return;
    host(HOST_MPROTECT, __lind_base, PAGE, PROT_NONE);
}

int munmap(void *address, size_t size) { return with_errno(unmap_memory(address, size)); }

int mprotect(void *address, size_t size, int protection) { return with_errno(protect_memory(address, size, protection)); }

int brk(void *wanted) {
    acquire(&memory_lock);
    if (!heap_start) heap_start = __curbrk = (char *)host(HOST_BRK, 0);
    /* The host takes an address from 2 GiB on for a negative one. */
    bool is_possible = (char *)wanted >= heap_start && (intptr_t)wanted > 0 &&
                       ((char *)wanted <= __curbrk || is_within_limits((char *)wanted - __curbrk));
    bool has_moved = is_possible && !is_host_error(host(HOST_BRK, (uintptr_t)wanted));
    if (has_moved) __curbrk = wanted;
    release(&memory_lock);
    return with_errno(has_moved || !wanted ? 0 : -ENOMEM);
}

/* Copies the region that holds `page`, cut to end at `end` at the latest. */
static bool find_region(uint32_t page, uint32_t end, struct region *found) {
    acquire(&memory_lock);
    const struct region *region = region_from(page);
    bool is_mapped = region && region->first_page <= page;
    if (is_mapped) *found = *region;
    release(&memory_lock);
    if (is_mapped) found->end_page = MINIMUM(found->end_page, end);
    return is_mapped;
}

/* The host has no call for this. A mapping shares the file's cached pages, so syncing the file does it. */
int msync(void *address, size_t size, int flags) {
    bool has_both_modes = (flags & MS_SYNC) && (flags & MS_ASYNC);
    if (!is_page_start(address) || has_both_modes || (flags & ~(MS_SYNC | MS_ASYNC | MS_INVALIDATE))) return with_errno(-EINVAL);
    exit_if_cancelled();
    struct region region;
    for (uint32_t page = first_page(address), end = end_page(address, size); page < end; page = region.end_page) {
        if (!find_region(page, end, &region)) return with_errno(-ENOMEM);
        struct stat status;
        bool is_open = region.fd >= 0 && status_of(region.fd, &status) == 0 && inode_of(&status) == region.inode;
        int error = is_open && (flags & MS_SYNC) ? host(HOST_FDATASYNC, region.fd) : 0;
        if (error && error != -EINVAL) return with_errno(error);
    }
    return 0;
}

/* Private anonymous pages must read as zeros afterwards. Others could only be read again from their file. */
static int discard_pages(void *address, size_t size) {
    struct region region;
    for (uint32_t page = first_page(address), end = end_page(address, size); page < end; page = region.end_page) {
        if (!find_region(page, end, &region)) return -EINVAL;
        if (!region.is_private_anonymous) {
            if (region.protection & PROT_WRITE) return -EINVAL;
            continue;
        }
        int start = map_memory((void *)(page * PAGE), (region.end_page - page) * PAGE, region.protection,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (is_host_error(start)) return start;
    }
    return 0;
}

int madvise(void *address, size_t size, int advice) {
    if (!is_page_start(address) || !fits_memory(address, size)) return with_errno(-EINVAL);
    switch (advice) {
    case MADV_DONTNEED:
    case MADV_FREE: return with_errno(discard_pages(address, size));
    /* Advice that may go unheeded. */
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_DONTDUMP:
    case MADV_DODUMP: return 0;
    default: return with_errno(-EINVAL);
    }
}

int posix_madvise(void *address, size_t size, int advice) {
    return is_page_start(address) && advice >= POSIX_MADV_NORMAL && advice <= POSIX_MADV_DONTNEED ? 0 : EINVAL;
}

/* Pages cannot be moved, so growing copies them, which is right only for private anonymous ones. */
static int remap(void *address, size_t size, size_t new_size, int flags) {
    if (!is_page_start(address) || size == 0 || new_size == 0 || (flags & ~MREMAP_MAYMOVE)) return -EINVAL;
    struct region region;
    uint32_t end = end_page(address, size), new_end = end_page(address, new_size);
    if (!find_region(first_page(address), end, &region) || region.end_page < end) return -EFAULT;
    if (new_end < end) return unmap_memory((void *)(new_end * PAGE), (end - new_end) * PAGE) ?: (intptr_t)address;
    if (new_end == end) return (intptr_t)address;

    bool can_copy = (flags & MREMAP_MAYMOVE) && region.is_private_anonymous && (region.protection & PROT_READ);
    void *copy = can_copy ? allocate_pages(new_size) : NULL;
    if (!copy) return -ENOMEM;
    memcpy(copy, address, round_to_pages(size));
    if (region.protection != (PROT_READ | PROT_WRITE)) protect_memory(copy, new_size, region.protection);
    unmap_memory(address, size);
    return (intptr_t)copy;
}

void *mremap(void *address, size_t size, size_t new_size, int flags, ...) {
    return address_with_errno(remap(address, size, new_size, flags));
}
