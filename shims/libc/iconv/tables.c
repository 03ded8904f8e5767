/* Sets without a state, from the file that src/toolchain/character_sets.rs describes. */
#include "character_sets.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "descriptors.h"

struct catalogue {
    uint32_t count;
    struct {
        char name[40];
        uint32_t offset;
    } entries[];
};

struct run {
    uint32_t key, value, count;
};

struct table {
    uint32_t longest, decoding_count, encoding_count;
    struct run runs[];
};

/* The first run that has `key` or a higher one. */
static const struct run *run_from(const struct run *runs, size_t count, uint32_t key) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (runs[middle].key + (runs[middle].count - 1) < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < count ? &runs[low] : NULL;
}

static bool look_up(const struct run *runs, size_t count, uint32_t key, uint32_t *value) {
    const struct run *run = run_from(runs, count, key);
    if (!run || run->key > key) return false;
    *value = run->value + (key - run->key);
    return true;
}

static bool begins_longer_sequence(const struct table *table, uint32_t sequence, size_t size) {
    for (size_t shift = 8; size++ < table->longest; shift += 8) {
        const struct run *run = run_from(table->runs, table->decoding_count, sequence << shift);
        if (run && run->key >> shift <= sequence) return true;
    }
    return false;
}

static int decode(const struct character_set *set, int *state, const uint8_t *bytes, size_t size, uint32_t *character) {
    const struct table *table = set->details;
    uint32_t sequence = 0;
    for (size_t used = 1; used <= MINIMUM(size, table->longest); used++) {
        sequence = sequence << 8 | bytes[used - 1];
        if (look_up(table->runs, table->decoding_count, sequence, character)) return used;
    }
    return begins_longer_sequence(table, sequence, size) ? INCOMPLETE : ILLEGAL;
}

static int encode(const struct character_set *set, int *state, uint32_t character, uint8_t bytes[MOST_BYTES]) {
    const struct table *table = set->details;
    uint32_t sequence;
    if (!look_up(table->runs + table->decoding_count, table->encoding_count, character, &sequence)) return ILLEGAL;
    int size = 4 - __builtin_clz(sequence | 1) / 8;
    for (int index = size - 1; index >= 0; index--, sequence >>= 8) bytes[index] = sequence;
    return size;
}

static const struct catalogue *map_catalogue(void) {
    int fd = open_at(AT_FDCWD, "/lib/lind-cc-character-sets-1", O_RDONLY | O_CLOEXEC, 0, UNINTERRUPTIBLE);
    if (fd < 0) return NULL;
    struct stat status;
    void *contents = status_of(fd, &status) == 0 ? mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    close_descriptor(fd);
    return contents == MAP_FAILED ? NULL : contents;
}

static int compare_names(const void *name, const void *entry) { return strcmp(name, entry); }

bool find_table(const char *name, struct character_set *set) {
    /* Threads that come at once may each map it; all go on with the first. */
    static const struct catalogue *_Atomic mapped;
    const struct catalogue *none = NULL;
    if (!mapped) atomic_compare_exchange_strong(&mapped, &none, map_catalogue());
    const struct catalogue *catalogue = mapped;
    if (!catalogue) return false;

    __typeof(&*catalogue->entries) entry = bsearch(name, catalogue->entries, catalogue->count, sizeof *entry, compare_names);
    if (!entry) return false;
    const struct table *table = (const void *)((const char *)catalogue + entry->offset);
    *set = (struct character_set){decode, encode, .details = table, .shortest = 1, .longest = table->longest};
    return true;
}
