/* What a module's file says, read before the host sees it: the host cannot take a module back, and
   aborts at some that it cannot use. */
#include "loader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paths.h"

struct bytes {
    const unsigned char *next, *end;
};

/* Precompiled or not, the description is the last data in the file. It need not be aligned there. */
static bool read_description(const char *file, size_t size, struct object *object) {
    struct module header;
    const char *magic = libc.module->magic, *start = file + size;
    while ((start = memrchr(file, magic[0], start - file))) {
        size_t room = file + size - start;
        if (room < sizeof header || memcmp(start, magic, sizeof header.magic) != 0) continue;
        memcpy(&header, start, sizeof header);
        /* The name and the two lists come last. */
        bool is_whole = header.size <= room && header.name < header.needed && header.needed < header.run_paths &&
                        header.run_paths < header.size;
        if (!is_whole) continue;
        object->flags = header.flags;
        object->module_name = copy_text(start + header.name, header.size - header.name + 1);
        object->needed_names = object->module_name + (header.needed - header.name);
        object->run_paths = object->module_name + (header.run_paths - header.name);
        return true;
    }
    return false;
}

static uint32_t read_number(struct bytes *bytes) {
    uint32_t number = 0;
    for (int shift = 0; bytes->next < bytes->end && shift < 32; shift += 7) {
        unsigned char byte = *bytes->next++;
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return number;
}

static struct bytes read_sized(struct bytes *bytes) {
    size_t size = read_number(bytes);
    const unsigned char *start = bytes->next;
    bytes->next += MINIMUM(size, (size_t)(bytes->end - start));
    return (struct bytes){start, bytes->next};
}

static const char *read_strings(struct bytes list) {
    char *strings = allocate(list.end - list.next + 1), *end = strings;
    for (read_number(&list); list.next < list.end; end++) {
        struct bytes string = read_sized(&list);
        end = mempcpy(end, string.next, string.end - string.next);
    }
    return strings;
}

/* The tool conventions' section "dylink.0", which comes first. */
static void read_foreign_needs(const char *file, size_t size, struct object *object) {
    enum { HEADER_SIZE = 8, CUSTOM_SECTION = 0, NEEDED = 2, RUN_PATHS = 5 };
    struct bytes module = {(const unsigned char *)file + HEADER_SIZE, (const unsigned char *)file + size};
    if (file[0] != '\0' || read_number(&module) != CUSTOM_SECTION) return;
    struct bytes section = read_sized(&module), name = read_sized(&section);
    if (name.end - name.next != 8 || memcmp(name.next, "dylink.0", 8) != 0) return;
    while (section.next < section.end) {
        uint32_t kind = read_number(&section);
        struct bytes contents = read_sized(&section);
        if (kind == NEEDED) object->needed_names = read_strings(contents);
        if (kind == RUN_PATHS) object->run_paths = read_strings(contents);
    }
}

const char *map_file(const char *path, struct stat *status) {
    enum { SHORTEST_MODULE = 8 };
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return NULL;
    bool may_be_module = fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_size >= SHORTEST_MODULE;
    const char *file = may_be_module ? mmap(NULL, status->st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    return file == MAP_FAILED ? NULL : file;
}

bool read_file(const char *path, struct object *object) {
    const char *file = map_file(path, &object->file);
    if (!file) return false;
    bool is_usable = is_module(file);
    if (is_usable && !read_description(file, object->file.st_size, object)) {
        object->is_foreign = true;
        read_foreign_needs(file, object->file.st_size, object);
    }
    munmap((void *)file, object->file.st_size);
    return is_usable;
}
