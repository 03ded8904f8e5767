/* Mappings and System V segments. */
#pragma once
#include <sys/mman.h>

#include "wait.h"

/* The host's shmid_ds. */
struct host_segment {
    int key;
    uint32_t user, group, creator, creator_group;
    uint16_t mode, unused[7];
    uint32_t size;
    int64_t attached_at, detached_at, changed_at;
    uint32_t creator_pid, last_pid, attachments;
};

/* A run of pages that mmap gave out, all alike. The host cannot be asked about them. */
struct region {
    uint32_t first_page, end_page;
    int protection;
    bool is_private_anonymous;
    /* Of a shared file: the descriptor that it was mapped from, and what that referred to. */
    int fd;
    uint64_t inode;
};

static inline void *address_with_errno(int outcome) {
    return (void *)(is_host_error(outcome) ? (int)with_errno(outcome) : outcome);
}

BEGIN_PRIVATE
/* The host chooses an address and records it in two steps, so two threads could get the same. */
extern library_lock memory_lock;

/* Returns an address, or what is_host_error accepts. */
int map_memory(void *address, size_t size, int protection, int flags, int fd, int64_t offset);
int unmap_memory(void *address, size_t size);
int protect_memory(void *address, size_t size, int protection);
/* Cleared memory that does not come from malloc, or null. */
void *allocate_pages(size_t size);
bool is_grate(void);
void protect_null_page(void);

/* mman/regions.c; with memory_lock. Call reserve_regions before each change. */
bool reserve_regions(void);
/* Also before each change. If it fails, only a change that adds no mapping may go on. */
bool reserve_kernel_mappings(void);
/* Whether one mapping of the kernel holds both the page and the one before it. */
bool is_inside_mapping(uint32_t page);
void add_region(struct region region);
void remove_regions(uint32_t first_page, uint32_t end_page);
void protect_regions(uint32_t first_page, uint32_t end_page, int protection);
/* The region that holds the page, or else the next one; or null. */
const struct region *region_from(uint32_t page);
uint64_t mapped_bytes(void);

/* malloc/cache.c: at the end of a thread. */
void release_cached_blocks(void);

/* mman/segments.c */
int create_host_segment(int key, size_t size, int flags);
bool has_segments(void);
void reattach_segments(void);
void detach_segments(void);
END_PRIVATE
