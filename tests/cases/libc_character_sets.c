/* iconv between the character sets that glibc has modules for. */
#include "check.h"

#include <iconv.h>
#include <stdbool.h>

/* Converts with `room` bytes of output at a time, and prints the result and how it ended. */
static void show(const char *to, const char *from, const char *text, size_t size, size_t room) {
    iconv_t converter = iconv_open(to, from);
    CHECK(converter != (iconv_t)-1);
    printf("%s to %s:", from, to);
    char *input = (char *)text;
    for (bool is_flushed = false; !is_flushed;) {
        char bytes[64], *output = bytes;
        size_t left = room;
        bool flushes = size == 0;
        size_t outcome = iconv(converter, flushes ? NULL : &input, &size, &output, &left);
        int error = outcome == (size_t)-1 ? errno : 0;
        for (char *byte = bytes; byte < output; byte++) printf(" %02x", (unsigned char)*byte);
        if (error && error != E2BIG) printf(" %s at %d", error == EILSEQ ? "illegal" : "incomplete", (int)(input - text));
        is_flushed = error ? error != E2BIG : flushes;
    }
    puts("");
    CHECK(iconv_close(converter) == 0);
}

#define SHOW(to, from, text) (show(to, from, text, sizeof text - 1, 64), show(to, from, text, sizeof text - 1, 9))

/* Every printing character of the first plane that the set has goes there and back. */
static void sum_up(const char *name) {
    iconv_t there = iconv_open(name, "WCHAR_T"), back = iconv_open("WCHAR_T", name);
    unsigned count = 0, hash = 0;
    for (wchar_t character = ' '; character < 0x10000; character++) {
        char bytes[16], *input = (char *)&character, *output = bytes;
        size_t size = sizeof character, room = sizeof bytes;
        if (iconv(there, &input, &size, &output, &room) == (size_t)-1) continue;
        wchar_t again = 0;
        for (char *byte = bytes; byte < output; byte++) hash = 31 * hash + (unsigned char)*byte;
        input = bytes, size = output - bytes, output = (char *)&again, room = sizeof again;
        CHECK(iconv(back, &input, &size, &output, &room) != (size_t)-1);
        hash = 31 * hash + again;
        count++;
    }
    printf("%s: %u characters, %08x\n", name, count, hash);
}

static void a_long_text_passes_whole(void) {
    enum { SIZE = 30000 };
    static char text[SIZE], wide[2 * SIZE];
    memset(text, 0xe4, SIZE);
    char *input = text, *output = wide;
    size_t size = SIZE, room = sizeof wide - 3;
    FAILS_WITH(E2BIG, iconv(iconv_open("UTF-8", "latin1"), &input, &size, &output, &room));
    CHECK(size == 2 && room == 1 && memcmp(output - 2, "ä", 2) == 0);
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    SHOW("UTF-8", "ISO-8859-1", "Gr\xfc\xdf" "e aus K\xf6ln");
    SHOW("KOI8-R", "CP1251", "\xcf\xf0\xe8\xe2\xe5\xf2, \xec\xe8\xf0!");
    SHOW("ISO-8859-1", "UTF-8", "ä€b");
    SHOW("ISO-8859-1//TRANSLIT", "UTF-8", "ä€b");
    SHOW("ISO-8859-1//IGNORE", "UTF-8", "ä€b");
    SHOW("IBM037", "ASCII", "EBCDIC text");
    SHOW("EUC-JP", "SJIS", "\x82\xa0\x88\x9f" "a\xb1\x82\xa2\x82\xa4");
    SHOW("UTF-8", "EUC-JP", "a\xa4");
    SHOW("UTF-8", "EUC-JP", "a\xa4z");
    SHOW("GB18030", "UTF-8", "中ä😀");
    SHOW("ISO-2022-JP", "UTF-8", "aあ亜 b¥c\\い");
    SHOW("UTF-8", "ISO-2022-JP", "a\x1b$B$\"\x1b(J\\\x1b(B\\");
    SHOW("UTF-16", "UTF-8", "a😀bc");
    SHOW("UTF-32BE", "UTF-16", "\xfe\xff\xd8\x3d\xde\x00\x00z\x00y");
    SHOW("UTF-8", "UTF-16LE", "a\0\x3d\xd8z\0");
    SHOW("UTF-8", "UTF-32", "\xff\xfe\0\0" "a\0\0\0" "b\0");
    const char *names[] = {"ISO-8859-15", "CP437", "EUC-JP", "CP932", "EUC-KR", "BIG5", "EUC-TW", "ISO-2022-JP", "UTF-16"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) sum_up(names[index]);
    FAILS_WITH(EINVAL, iconv_open("UTF-8", "NO-SUCH-SET"));
    RUN(a_long_text_passes_whole);
}
