/* A program that uses nothing else gets the parts of wide streams and locales that it needs. */
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

int main(void) {
    setlocale(LC_ALL, "C");
    wprintf(L"%ls %s %s\n", L"wide", nl_langinfo(MON_1), nl_langinfo(YESEXPR));
}
