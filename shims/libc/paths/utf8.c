#include "paths.h"

int utf8_character_length(const unsigned char *text) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80) return 1;
    int length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0xc0 ? 2 : 0;
    if (length == 0) return 0;
    uint32_t character = text[0] & 0x7f >> length;
    for (int index = 1; index < length; index++) {
        if ((text[index] & 0xc0) != 0x80) return 0;
        character = character << 6 | (text[index] & 0x3f);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    return character >= smallest[length] && character <= 0x10ffff && !is_surrogate ? length : 0;
}

bool is_utf8(const char *text) {
    for (int length; *text; text += length) {
        length = utf8_character_length((const unsigned char *)text);
        if (length == 0) return false;
    }
    return true;
}
