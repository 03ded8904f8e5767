/* What passes from one program to the next at exec.

   The host replaces argv[0] by the path, spoils bytes that are not UTF-8, takes an empty
   environment for the old one, and forgets the signal mask. One more variable, which the next
   program removes, makes up for that. */
#include "processes.h"

#include <unistd.h>

#include "memory.h"
#include "paths.h"
#include "program.h"
#include "runner.h"

#define VARIABLE "LIND_CC_EXEC="

/* The variable holds this in hexadecimal, and then argv[0]. */
struct note {
    /* A program with another library passes the variable on, to programs that it is not meant for. */
    pid_t pid;
    uint32_t path_hash;
    bool has_escapes;
    struct inheritance inheritance;
};

/* Linux's limit for arguments and environment together, with the usual stack. */
enum { LONGEST_HANDOVER = 2 << 20 };

static uint32_t hash_of(const char *text) {
    uint32_t hash = 0;
    while (*text) hash = hash * 31 + (unsigned char)*text++;
    return hash;
}

/* A byte from 0x80 on travels as the private-use character U+F700 plus its value. */
static bool is_escape(const unsigned char *text) { return text[0] == 0xef && (text[1] & 0xfe) == 0x9e && text[2]; }

static char *append_text(char *end, const char *text, bool escapes) {
    if (!escapes) return stpcpy(end, text) + 1;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int length = is_escape(next) ? 0 : utf8_character_length(next);
        if (length > 0) {
            end = mempcpy(end, next, length);
            next += length;
        } else {
            end = mempcpy(end, (char[]){0xef, 0x9c | *next >> 6, 0x80 | (*next & 0x3f)}, 3);
            next++;
        }
    }
    *end = 0;
    return end + 1;
}

static void remove_escapes(char *text) {
    char *end = text;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        bool is_escaped = is_escape(next);
        *end++ = is_escaped ? next[1] << 6 | (next[2] & 0x3f) : *next;
        next += is_escaped ? 3 : 1;
    }
    *end = 0;
}

/* Trailing zeros are left out. */
static char *append_note(char *end, const struct note *note) {
    const unsigned char *bytes = (const unsigned char *)note;
    size_t size = sizeof *note;
    while (bytes[size - 1] == 0) size--;
    end = stpcpy(end, VARIABLE);
    for (size_t index = 0; index < 2 * size; index++) *end++ = "0123456789abcdef"[bytes[index / 2] >> (index % 2 ? 0 : 4) & 15];
    *end = ':';
    return end + 1;
}

/* Returns the text after the note, or null if there is no well-formed one. */
static char *read_note(char *text, struct note *note) {
    unsigned char *bytes = memset(note, 0, sizeof *note);
    size_t length = strspn(text, "0123456789abcdef");
    if (length > 2 * sizeof *note || text[length] != ':') return NULL;
    for (size_t index = 0; index < length; index++) {
        bytes[index / 2] = bytes[index / 2] << 4 | (text[index] <= '9' ? text[index] - '0' : text[index] - 'a' + 10);
    }
    return text + length + 1;
}

static bool is_note(const char *variable) { return strncmp(variable, VARIABLE, strlen(VARIABLE)) == 0; }

struct measure {
    size_t count, bytes;
    bool needs_escapes;
};

static void measure_list(const char *const list[], struct measure *measure) {
    for (; list && *list && measure->bytes <= LONGEST_HANDOVER; list++) {
        measure->count++;
        measure->bytes += strlen(*list) + 1 + sizeof *list;
        measure->needs_escapes |= !is_utf8(*list);
    }
}

int pack_handover(const char *path, const char *const prefix[], char *const arguments[], char *const environment[],
                  struct handover *handover) {
    const char *const *lists[] = {prefix, (const char *const *)arguments, (const char *const *)environment};
    struct measure measure = {0};
    for (size_t index = 0; index < COUNT_OF(lists); index++) measure_list(lists[index], &measure);
    if (measure.bytes > LONGEST_HANDOVER) return -E2BIG;

    /* Besides the strings there are the path, the note and the ends of both lists. */
    size_t slots = measure.count + 4;
    handover->size = slots * sizeof(uint64_t) + 3 * measure.bytes + sizeof VARIABLE + 2 * sizeof(struct note) + 2;
    uint64_t *slot = allocate_pages(handover->size);
    if (!slot) return -ENOMEM;
    char *end = (char *)(slot + slots);

    /* The host drops the first argument. */
    const char *name = NULL;
    handover->arguments = slot;
    *slot++ = host_address(path);
    for (size_t index = 0; index < 2; index++) {
        for (const char *const *argument = lists[index]; argument && *argument; argument++) {
            if (!name) {
                name = *argument;
                continue;
            }
            *slot++ = host_address(end);
            end = append_text(end, *argument, measure.needs_escapes);
        }
    }

    handover->environment = ++slot;
    for (char *const *variable = environment; variable && *variable; variable++) {
        /* For a name without a value the host would supply that of its own environment. */
        if (!strchr(*variable, '=') || is_note(*variable)) continue;
        *slot++ = host_address(end);
        end = append_text(end, *variable, measure.needs_escapes);
    }
    struct note note = {own_pid(), hash_of(path), measure.needs_escapes, inherited};
    *slot = host_address(end);
    append_text(append_note(end, &note), name ? name : "", measure.needs_escapes);
    return 0;
}

HOST_FUNCTION("args_sizes_get") int host_argument_sizes(size_t *count, size_t *bytes);
HOST_FUNCTION("args_get") int host_arguments(char **pointers, char *bytes);
HOST_FUNCTION("environ_sizes_get") int host_environment_sizes(size_t *count, size_t *bytes);
HOST_FUNCTION("environ_get") int host_environment(char **pointers, char *bytes);

/* Lays the strings out as Linux does, back to back, which programs that set their title rely on. */
static void gather_strings(char **lists[2]) {
    size_t bytes = 0;
    for (size_t index = 0; index < 2; index++) {
        for (char **text = lists[index]; *text; text++) bytes += strlen(*text) + 1;
    }
    char *end = allocate_pages(bytes);
    for (size_t index = 0; end && index < 2; index++) {
        for (char **text = lists[index]; *text; text++) {
            char *copy = end;
            end = stpcpy(copy, *text) + 1;
            *text = copy;
        }
    }
}

static void apply_note(char *variable, char **arguments, char **environment) {
    struct note note;
    char *name = read_note(variable + strlen(VARIABLE), &note);
    if (!name || note.pid != own_pid() || note.path_hash != hash_of(arguments[0])) return;
    inherited = note.inheritance;
    arguments[0] = name;
    char **lists[] = {arguments, environment};
    for (size_t index = 0; note.has_escapes && index < COUNT_OF(lists); index++) {
        for (char **text = lists[index]; *text; text++) remove_escapes(*text);
    }
    gather_strings(lists);
}

const char *program_path;

void unpack_handover(void) {
    size_t argument_count, argument_bytes, variable_count, variable_bytes;
    host_argument_sizes(&argument_count, &argument_bytes);
    host_environment_sizes(&variable_count, &variable_bytes);
    size_t slots = argument_count + variable_count + 2;
    char **arguments = allocate_pages(slots * sizeof *arguments + argument_bytes + variable_bytes);
    if (!arguments) __builtin_trap();
    char **environment = arguments + argument_count + 1, *text = (char *)(arguments + slots);
    host_arguments(arguments, text);
    host_environment(environment, text + argument_bytes);
    program_path = module_of_machine_code(arguments[0]);

    char **variable = environment;
    while (*variable && !is_note(*variable)) variable++;
    if (*variable) {
        char *note = *variable;
        while ((variable[0] = variable[1])) variable++;
        apply_note(note, arguments, environment);
    }
    __lind_cc_program.argument_count = argument_count;
    __lind_cc_program.arguments = arguments;
    environ = environment;
}
