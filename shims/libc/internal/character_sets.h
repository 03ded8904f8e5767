/* The character sets that glibc would load from gconv modules, which Lind's has none of. */
#pragma once
#include "base.h"

BEGIN_PRIVATE
enum { ILLEGAL = -1, INCOMPLETE = -2 };
/* What a shift sequence or a byte order mark stands for. */
#define NO_CHARACTER UINT32_MAX
/* For one character, with the shift sequence or mark before it. */
enum { MOST_BYTES = 8 };

/* `state` is a few bits of the set's own, and zero at the start of a text. */
struct character_set {
    /* Reads from one byte or more. Returns how many it has used, ILLEGAL or INCOMPLETE. */
    int (*decode)(const struct character_set *set, int *state, const uint8_t *bytes, size_t size, uint32_t *character);
    /* Returns how many bytes it has written, or ILLEGAL. */
    int (*encode)(const struct character_set *set, int *state, uint32_t character, uint8_t bytes[MOST_BYTES]);
    /* For a set with shift sequences: writes what leads back to the first state. */
    int (*finish)(int state, uint8_t bytes[MOST_BYTES]);
    const void *details;
    /* In bytes, for one character. */
    int shortest, longest;
};

/* Each takes a name in capitals, and returns whether it knows it. */
bool find_table(const char *name, struct character_set *set);
bool find_unicode_form(const char *name, struct character_set *set);
bool find_iso_2022(const char *name, struct character_set *set);

/* iconv/step.c */
struct __gconv_step;
/* `set` must stay. */
void make_decoding_step(struct __gconv_step *step, const struct character_set *set);
void make_encoding_step(struct __gconv_step *step, const struct character_set *set);
END_PRIVATE
