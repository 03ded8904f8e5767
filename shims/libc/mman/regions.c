/* The list of mappings, in order of address. */
#include "memory.h"

static struct region *regions;
static size_t count, room;
static uint64_t mapped_pages;

bool reserve_regions(void) {
    /* A change splits at most two regions, and adds one. */
    if (count + 3 <= room) return true;
    size_t size = MAXIMUM(2 * room * sizeof *regions, PAGE);
    int address = host(HOST_MMAP, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_host_error(address)) return false;
    if (regions) {
        memcpy((void *)address, regions, count * sizeof *regions);
        host(HOST_MUNMAP, host_address(regions), room * sizeof *regions);
    }
    regions = (struct region *)address;
    room = size / sizeof *regions;
    return true;
}

static size_t index_from(uint32_t page) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle].end_page <= page) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct region *region_from(uint32_t page) {
    size_t index = index_from(page);
    return index < count ? &regions[index] : NULL;
}

static void insert(size_t index, struct region region) {
    memmove(&regions[index + 1], &regions[index], (count++ - index) * sizeof *regions);
    regions[index] = region;
}

/* Makes `page` the start of a region, and returns the index of the first one from there on. */
static size_t split_at(uint32_t page) {
    size_t index = index_from(page);
    if (index == count || regions[index].first_page >= page) return index;
    insert(index, regions[index]);
    regions[index].end_page = regions[index + 1].first_page = page;
    return index + 1;
}

void remove_regions(uint32_t first_page, uint32_t end_page) {
    size_t first = split_at(first_page), end = split_at(end_page);
    for (size_t index = first; index < end; index++) mapped_pages -= regions[index].end_page - regions[index].first_page;
    memmove(&regions[first], &regions[end], (count - end) * sizeof *regions);
    count -= end - first;
}

void add_region(struct region region) {
    remove_regions(region.first_page, region.end_page);
    insert(index_from(region.first_page), region);
    mapped_pages += region.end_page - region.first_page;
}

void protect_regions(uint32_t first_page, uint32_t end_page, int protection) {
    size_t first = split_at(first_page), end = split_at(end_page);
    for (size_t index = first; index < end; index++) regions[index].protection = protection;
}

static bool kernel_joins(const struct region *lower, const struct region *upper) {
    return lower->end_page == upper->first_page && lower->protection == upper->protection &&
           lower->is_private_anonymous && upper->is_private_anonymous;
}

bool is_inside_mapping(uint32_t page) {
    size_t index = index_from(page);
    if (index == count || regions[index].first_page > page) return false;
    return regions[index].first_page < page || (index > 0 && kernel_joins(&regions[index - 1], &regions[index]));
}

/* The host keeps a gap as an inaccessible mapping. */
static int count_kernel_mappings(void) {
    int mappings = 0;
    for (size_t index = 1; index < count; index++) {
        if (regions[index - 1].end_page < regions[index].first_page) mappings++;
        if (!kernel_joins(&regions[index - 1], &regions[index])) mappings++;
    }
    return mappings;
}

bool reserve_kernel_mappings(void) {
    /* Linux allows 65,530 by default, and the host needs some. It panics when none is left. */
    enum { MOST = 60000, ADDED_BY_A_CHANGE = 2 };
    /* A lower bound, so that counting is rare. */
    static int spare;
    if (spare < ADDED_BY_A_CHANGE) spare = MOST - count_kernel_mappings();
    if (spare < ADDED_BY_A_CHANGE) return false;
    spare -= ADDED_BY_A_CHANGE;
    return true;
}

uint64_t mapped_bytes(void) { return mapped_pages * PAGE; }
