/* ISO-2022-JP, of RFC 1468. Its pairs of bytes are those of EUC-JP without their top bits. */
#include "character_sets.h"

enum shift { ASCII, ROMAN, KANJI };
enum { ESCAPE = 0x1b, ESCAPE_SIZE = 3, DELETE = 0x7f, TOP_BIT = 0x80, FIRST_KANJI_BYTE = 0xa1 };
/* Where the Roman set differs from ASCII. */
enum { YEN = 0xa5, OVERLINE = 0x203e };

static const char *const ESCAPES[] = {[ASCII] = "\x1b(B", [ROMAN] = "\x1b(J", [KANJI] = "\x1b$B", /* of 1978 */ "\x1b$@"};

static struct character_set euc_jp;

static bool is_graphic(uint32_t character) { return character > ' ' && character < DELETE; }

static int decode(const struct character_set *set, int *state, const uint8_t *bytes, size_t size, uint32_t *character) {
    if (bytes[0] == ESCAPE && size < ESCAPE_SIZE) return INCOMPLETE;
    for (size_t shift = 0; bytes[0] == ESCAPE && shift < COUNT_OF(ESCAPES); shift++) {
        if (memcmp(bytes, ESCAPES[shift], ESCAPE_SIZE) != 0) continue;
        *state = MINIMUM(shift, KANJI);
        *character = NO_CHARACTER;
        return ESCAPE_SIZE;
    }
    if (bytes[0] & TOP_BIT) return ILLEGAL;
    if (*state == KANJI && is_graphic(bytes[0])) {
        if (size < 2) return INCOMPLETE;
        const uint8_t pair[] = {bytes[0] | TOP_BIT, bytes[1] | TOP_BIT};
        return is_graphic(bytes[1]) ? euc_jp.decode(&euc_jp, NULL, pair, 2, character) : ILLEGAL;
    }
    *character = bytes[0];
    if (*state == ROMAN && bytes[0] == '\\') *character = YEN;
    if (*state == ROMAN && bytes[0] == '~') *character = OVERLINE;
    return 1;
}

static int shift_to(enum shift wanted, int *state, uint8_t *bytes) {
    if (*state == wanted) return 0;
    *state = wanted;
    memcpy(bytes, ESCAPES[wanted], ESCAPE_SIZE);
    return ESCAPE_SIZE;
}

static int encode(const struct character_set *set, int *state, uint32_t character, uint8_t bytes[MOST_BYTES]) {
    if (character <= DELETE || character == YEN || character == OVERLINE) {
        bool is_in_both = is_graphic(character) && character != '\\' && character != '~';
        int size = shift_to(character > DELETE || (*state == ROMAN && is_in_both) ? ROMAN : ASCII, state, bytes);
        bytes[size] = character == YEN ? '\\' : character == OVERLINE ? '~' : character;
        return size + 1;
    }
    uint8_t pair[MOST_BYTES];
    if (euc_jp.encode(&euc_jp, NULL, character, pair) != 2 || pair[0] < FIRST_KANJI_BYTE) return ILLEGAL;
    int size = shift_to(KANJI, state, bytes);
    bytes[size++] = pair[0] & ~TOP_BIT;
    bytes[size++] = pair[1] & ~TOP_BIT;
    return size;
}

static int finish(int state, uint8_t bytes[MOST_BYTES]) { return shift_to(ASCII, &state, bytes); }

bool find_iso_2022(const char *name, struct character_set *set) {
    if (strcmp(name, "ISO-2022-JP") != 0 && strcmp(name, "ISO2022JP") != 0 && strcmp(name, "CSISO2022JP") != 0) return false;
    *set = (struct character_set){decode, encode, finish, .shortest = 1, .longest = ESCAPE_SIZE + 2};
    return find_table("EUC-JP", &euc_jp);
}
