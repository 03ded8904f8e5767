/* A character set as a step of glibc's conversions, which iconv, mbrtowc and wide streams all run.

   Between steps, text is an array of wchar_t. A decoding step may have a next one, and an encoding
   step is always the last. */
#include "character_sets.h"

#include <gconv.h>

int __gconv_transliterate(struct __gconv_step *step, struct __gconv_step_data *data, const uint8_t *start, const uint8_t **input,
                          const uint8_t *end, uint8_t **output, size_t *irreversible);

/* The low bits of mbstate_t's count say how many bytes of a character it holds. The set has the others. */
enum { HELD_BITS = 3, HELD_MASK = (1 << HELD_BITS) - 1 };
enum { DISCARD = 2 };

static int state_of_set(const __mbstate_t *state) { return state->__count >> HELD_BITS; }

/* Reads one character, with the bytes that `state` holds before the input. */
static int read_character(const struct character_set *set, __mbstate_t *state, const uint8_t **input, const uint8_t *end,
                          bool holds_rest, uint32_t *character) {
    size_t held = state->__count & HELD_MASK, size = MINIMUM(end - *input, MOST_BYTES - held) + held;
    const uint8_t *bytes = *input;
    uint8_t joined[MOST_BYTES];
    if (held) {
        memcpy(mempcpy(joined, state->__value.__wchb, held), *input, size - held);
        bytes = joined;
    }
    int own_state = state_of_set(state), used = set->decode(set, &own_state, bytes, size, character);
    if (used > 0) {
        *input += used - held;
        state->__count = own_state << HELD_BITS;
    } else if (used == INCOMPLETE && holds_rest) {
        memcpy(state->__value.__wchb, bytes, size);
        state->__count = own_state << HELD_BITS | size;
        *input = end;
    }
    return used;
}

/* Fills the step's buffer up to `limit`. */
static int decode_some(const struct character_set *set, struct __gconv_step_data *data, const uint8_t **input, const uint8_t *end,
                       uint8_t **output, const uint8_t *limit, bool holds_rest, size_t *skipped) {
    int status = __GCONV_EMPTY_INPUT;
    while (*input < end) {
        uint32_t character;
        if (limit - *output < sizeof character) return __GCONV_FULL_OUTPUT;
        int used = read_character(set, data->__statep, input, end, holds_rest, &character);
        if (used == INCOMPLETE) return __GCONV_INCOMPLETE_INPUT;
        if (used == ILLEGAL) {
            status = __GCONV_ILLEGAL_INPUT;
            if (!(data->__flags & __GCONV_IGNORE_ERRORS)) break;
            *input += MINIMUM(set->shortest, end - *input);
            ++*skipped;
        } else if (character != NO_CHARACTER) {
            *output = mempcpy(*output, &character, sizeof character);
        }
    }
    return status;
}

static int run_decoding(struct __gconv_step *step, struct __gconv_step_data *data, const uint8_t **input, const uint8_t *end,
                        uint8_t **own_output, size_t *irreversible, int flush, int holds_rest) {
    bool is_last = data->__flags & __GCONV_IS_LAST;
    struct __gconv_step *next = step + 1;
    if (flush) {
        *data->__statep = (__mbstate_t){0};
        return is_last ? __GCONV_OK : next->__fct(next, data + 1, NULL, NULL, NULL, irreversible, flush, holds_rest);
    }
    if (is_last) return decode_some(step->__data, data, input, end, &data->__outbuf, data->__outbufend, holds_rest, irreversible);

    for (;;) {
        const uint8_t *start = *input, *taken = data->__outbuf;
        const __mbstate_t state_at_start = *data->__statep;
        uint8_t *output = data->__outbuf;
        size_t skipped = 0;
        int status = decode_some(step->__data, data, input, end, &output, data->__outbufend, holds_rest, &skipped);
        if (output == data->__outbuf) return status;
        int next_status = next->__fct(next, data + 1, &taken, output, NULL, irreversible, 0, holds_rest);
        if (taken != output) {
            /* The input must stop where the next step did. */
            *input = start;
            *data->__statep = state_at_start;
            output = data->__outbuf;
            decode_some(step->__data, data, input, end, &output, taken, holds_rest, &skipped);
        }
        if (next_status != __GCONV_EMPTY_INPUT) return next_status;
        if (status != __GCONV_FULL_OUTPUT) return status;
    }
}

static int write_bytes_of(struct __gconv_step_data *data, uint8_t **output, const uint8_t *bytes, size_t size, int new_state) {
    if (data->__outbufend - *output < size) return __GCONV_FULL_OUTPUT;
    *output = mempcpy(*output, bytes, size);
    data->__statep->__count = new_state << HELD_BITS;
    return __GCONV_OK;
}

static int write_character(const struct character_set *set, struct __gconv_step_data *data, uint8_t **output, uint32_t character) {
    uint8_t bytes[MOST_BYTES];
    int state = state_of_set(data->__statep), size = set->encode(set, &state, character, bytes);
    if (size != ILLEGAL) return write_bytes_of(data, output, bytes, size, state);
    bool is_language_tag = character >> 7 == 0xe0000 >> 7;
    return is_language_tag ? __GCONV_OK : __GCONV_ILLEGAL_INPUT;
}

/* Transliteration calls this again, with an output of its own and without `irreversible`. */
static int run_encoding(struct __gconv_step *step, struct __gconv_step_data *data, const uint8_t **input, const uint8_t *end,
                        uint8_t **own_output, size_t *irreversible, int flush, int holds_rest) {
    const struct character_set *set = step->__data;
    uint8_t **output = own_output ?: &data->__outbuf;
    if (flush) {
        uint8_t bytes[MOST_BYTES];
        int size = set->finish && flush != DISCARD ? set->finish(state_of_set(data->__statep), bytes) : 0;
        return write_bytes_of(data, output, bytes, size, 0);
    }
    const uint8_t *start = *input;
    int status_at_end = __GCONV_EMPTY_INPUT;
    while (*input < end) {
        uint32_t character;
        if (end - *input < sizeof character) return __GCONV_INCOMPLETE_INPUT;
        memcpy(&character, *input, sizeof character);
        int status = write_character(set, data, output, character);
        if (status == __GCONV_OK) *input += sizeof character;
        if (status == __GCONV_ILLEGAL_INPUT && irreversible && (data->__flags & __GCONV_TRANSLIT)) {
            status = __gconv_transliterate(step, data, start, input, end, output, irreversible);
        }
        if (status == __GCONV_ILLEGAL_INPUT && irreversible && (data->__flags & __GCONV_IGNORE_ERRORS)) {
            *input += sizeof character;
            ++*irreversible;
            status_at_end = status;
        } else if (status != __GCONV_OK) {
            return status;
        }
    }
    return status_at_end;
}

void make_decoding_step(struct __gconv_step *step, const struct character_set *set) {
    *step = (struct __gconv_step){.__counter = 1, .__fct = run_decoding, .__data = (void *)set, .__stateful = set->finish != NULL,
                                  .__min_needed_from = set->shortest, .__max_needed_from = set->longest,
                                  .__min_needed_to = sizeof(wchar_t), .__max_needed_to = sizeof(wchar_t)};
}

void make_encoding_step(struct __gconv_step *step, const struct character_set *set) {
    *step = (struct __gconv_step){.__counter = 1, .__fct = run_encoding, .__data = (void *)set, .__stateful = set->finish != NULL,
                                  .__min_needed_from = sizeof(wchar_t), .__max_needed_from = sizeof(wchar_t),
                                  .__min_needed_to = set->shortest, .__max_needed_to = set->longest};
}
