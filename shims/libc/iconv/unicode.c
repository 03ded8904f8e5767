/* UTF-16, UTF-32, and UCS-2 with a byte order mark. */
#include "character_sets.h"

enum byte_order { MARKED, LITTLE, BIG };

static const struct form {
    const char *names[2];
    int unit_size;
    enum byte_order order;
    uint32_t highest;
} FORMS[] = {
    {{"UTF-16", "UTF16"}, 2, MARKED, 0x10ffff},     {{"UTF-16LE", "UTF16LE"}, 2, LITTLE, 0x10ffff},
    {{"UTF-16BE", "UTF16BE"}, 2, BIG, 0x10ffff},    {{"UTF-32", "UTF32"}, 4, MARKED, 0x10ffff},
    {{"UTF-32LE", "UTF32LE"}, 4, LITTLE, 0x10ffff}, {{"UTF-32BE", "UTF32BE"}, 4, BIG, 0x10ffff},
    {{"UNICODE", "CSUNICODE"}, 2, MARKED, 0xffff},
};

enum { MARK = 0xfeff, HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIRED = 0x10000 };

static bool is_in(uint32_t surrogates, uint32_t unit) { return unit - surrogates < 1 << SURROGATE_BITS; }

static bool can_hold(const struct form *form, uint32_t character) {
    return character <= form->highest && !is_in(HIGH_SURROGATES, character) && !is_in(LOW_SURROGATES, character);
}

static int shift_of_byte(const struct form *form, enum byte_order order, int index) {
    return 8 * (order == BIG ? form->unit_size - 1 - index : index);
}

static uint32_t read_unit(const struct form *form, enum byte_order order, const uint8_t *bytes) {
    uint32_t unit = 0;
    for (int index = 0; index < form->unit_size; index++) unit |= (uint32_t)bytes[index] << shift_of_byte(form, order, index);
    return unit;
}

static int write_unit(const struct form *form, uint32_t unit, uint8_t *bytes) {
    for (int index = 0; index < form->unit_size; index++) bytes[index] = unit >> shift_of_byte(form, form->order, index);
    return form->unit_size;
}

/* The state is the byte order, once a marked text has shown it. */
static int decode(const struct character_set *set, int *state, const uint8_t *bytes, size_t size, uint32_t *character) {
    const struct form *form = set->details;
    if (size < form->unit_size) return INCOMPLETE;
    if (form->order == MARKED && *state == MARKED) {
        *state = read_unit(form, BIG, bytes) == MARK ? BIG : LITTLE;
        *character = NO_CHARACTER;
        if (read_unit(form, *state, bytes) == MARK) return form->unit_size;
    }
    enum byte_order order = form->order == MARKED ? *state : form->order;
    *character = read_unit(form, order, bytes);
    if (can_hold(form, *character)) return form->unit_size;

    if (form->unit_size != 2 || form->highest < FIRST_PAIRED || !is_in(HIGH_SURROGATES, *character)) return ILLEGAL;
    if (size < 4) return INCOMPLETE;
    uint32_t low = read_unit(form, order, bytes + 2);
    *character = FIRST_PAIRED + ((*character - HIGH_SURROGATES) << SURROGATE_BITS) + (low - LOW_SURROGATES);
    return is_in(LOW_SURROGATES, low) ? 4 : ILLEGAL;
}

static int encode(const struct character_set *set, int *state, uint32_t character, uint8_t bytes[MOST_BYTES]) {
    const struct form *form = set->details;
    if (!can_hold(form, character)) return ILLEGAL;
    int size = 0;
    if (form->order == MARKED && *state == MARKED) {
        size += write_unit(form, MARK, bytes);
        *state = LITTLE;
    }
    if (form->unit_size == 2 && character >= FIRST_PAIRED) {
        size += write_unit(form, HIGH_SURROGATES + ((character - FIRST_PAIRED) >> SURROGATE_BITS), bytes + size);
        character = LOW_SURROGATES + character % (1 << SURROGATE_BITS);
    }
    return size + write_unit(form, character, bytes + size);
}

bool find_unicode_form(const char *name, struct character_set *set) {
    for (const struct form *form = FORMS; form < FORMS + COUNT_OF(FORMS); form++) {
        if (strcmp(name, form->names[0]) != 0 && strcmp(name, form->names[1]) != 0) continue;
        *set = (struct character_set){decode, encode, .details = form, .shortest = form->unit_size, .longest = 4};
        return true;
    }
    return false;
}
