#include <ctype.h>
#include <stdio.h>
#include <string.h>

static char *word;

__attribute__((constructor)) static void before(void) {
    word = strdup("word");
    word[0] = toupper(word[0]);
    puts("needed library");
}

const char *library_word(void) { return word; }
